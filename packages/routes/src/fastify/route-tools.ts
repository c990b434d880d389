import {
  checkOptionNames,
  isObject,
  objectOf,
  quote,
  runtimeOf,
  type Definition,
  type Logger,
  type McpServer,
} from '#core';
import type { FastifyInstance } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { describeRoute } from '../described-route.js';
import { reportSkipped, startUpLogger } from '../log.js';
import { toolNames } from '../names.js';
import type { RequestOptions, RouteToolOptions } from '../options.js';
import { PathTemplate } from '../path-template.js';
import { checkRequestOptions, joinTexts, routeTool } from '../route-tool.js';
import { UnsupportedRoute, type Route } from '../route.js';
import { appTransport } from '../transports/app.js';
import type { Transport } from '../transports/transport.js';
import { declaredRoutes, watchRoutes, type DeclaredRoute } from './declared-routes.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Makes the route a tool of the server that `routeTools` was given. */
    mcp?: boolean | RouteToolOptions;
  }
}

/** The options of `routeTools`. */
export interface RouteToolsOptions extends RequestOptions {
  /** The server that gets a tool for each route with `config.mcp`. */
  server: McpServer;
}

const OPTIONS = ['server', 'headers', 'maxResultChars', 'prefix', 'logLevel', 'logSerializers'];

/** The routes that some registration has taken or reported, so that one with another server leaves them alone. */
const handled = new WeakSet<object>();

/** For each tool that this plugin added, the HTTP server of its app. */
const ownersByServer = new WeakMap<McpServer, Map<string, object>>();

function hasOptedIn({ options }: DeclaredRoute): boolean {
  return Boolean(options.config?.mcp);
}

function settingsOf({ method, url, options }: DeclaredRoute): RouteToolOptions {
  const { mcp } = options.config!;
  if (mcp === true) return {};
  if (isObject(mcp)) return mcp;
  throw new TypeError(
    `${method} ${url}: config.mcp must be true, or an object such as { name: 'get_project' }.`,
  );
}

/** With an input of its own, a tool can do without schemas that cannot be read, such as Joi's. */
function routeOf({ method, url, scope, options }: DeclaredRoute, hasOwnInput: boolean): Route {
  const { params, query, querystring = query, body, consumes } = objectOf(options.schema);
  const schemas = { params, query: querystring, body, consumes: consumes as string[] | undefined };
  const path = PathTemplate.fromRouter(url);
  const version: unknown = options.constraints?.version;
  const headers = typeof version === 'string' ? { 'accept-version': version } : undefined;
  try {
    return { ...describeRoute(method, path, schemas, Object.values(scope.getSchemas())), headers };
  } catch (error) {
    if (!hasOwnInput || !(error instanceof UnsupportedRoute)) throw error;
    return { ...describeRoute(method, path, {}), headers };
  }
}

function namesOf(routes: readonly DeclaredRoute[]): string[] {
  const named = routes.map((route) => {
    const { operationId } = objectOf(route.options.schema);
    const id = settingsOf(route).name ?? (typeof operationId === 'string' ? operationId : undefined);
    return { id, method: route.method, path: route.url };
  });
  return toolNames(named).map((name, index) => settingsOf(routes[index]!).name ?? name);
}

/** The tools of one registration of the plugin. */
class RouteTools {
  readonly #server: McpServer;
  readonly #shared: RequestOptions;
  readonly #transport: Transport;
  readonly #httpServer: object;
  readonly #owners: Map<string, object>;
  readonly #routes: DeclaredRoute[] = [];
  readonly #provisional = new Set<string>();

  constructor(app: FastifyInstance, { server, headers, maxResultChars }: RouteToolsOptions) {
    this.#server = server;
    this.#httpServer = app.server;
    this.#owners = ownersByServer.get(server) ?? new Map<string, object>();
    ownersByServer.set(server, this.#owners);
    this.#shared = { headers, maxResultChars };
    this.#transport = appTransport('routeTools', app);
  }

  /** Adds the tool at once if it can, so that a client in a test finds it before the app is ready. */
  take(route: DeclaredRoute): void {
    if (!hasOptedIn(route)) return;
    handled.add(route.options);
    this.#routes.push(route);
    const name = namesOf([route])[0]!;
    if (this.#isTaken(name)) return;
    try {
      this.#add(name, route);
      this.#provisional.add(name);
    } catch (error) {
      if (!(error instanceof UnsupportedRoute)) throw error;
    }
  }

  /** Only when the app is ready are all shared schemas, and all names, known. */
  settle(log: Logger): void {
    for (const name of this.#provisional) this.#server.removeTool(name);
    namesOf(this.#routes).forEach((name, index) => {
      const route = this.#routes[index]!;
      const label = `${route.method} ${route.url}`;
      if (this.#isTaken(name)) {
        throw new TypeError(
          `${label}: there is a tool ${quote(name)} already. Give config.mcp another name, or the route one method.`,
        );
      }
      try {
        this.#add(name, route);
      } catch (error) {
        reportSkipped(log, label, error);
      }
    });
  }

  /** A tool of an earlier app may be replaced, since tests build one app after another around one server. */
  #isTaken(name: string): boolean {
    const owner = this.#owners.get(name);
    const isOfThisApp = owner === undefined || owner === this.#httpServer;
    return isOfThisApp && runtimeOf(this.#server).catalog.serves('tools', name);
  }

  #add(name: string, route: DeclaredRoute): void {
    this.#server.addTool(this.#define(name, route));
    this.#owners.set(name, this.#httpServer);
  }

  #define(name: string, declared: DeclaredRoute): Definition<'tool'> {
    const settings = settingsOf(declared);
    const { summary, description } = objectOf(declared.options.schema);
    return routeTool(name, routeOf(declared, settings.input !== undefined), this.#transport, {
      description: joinTexts(summary, description),
      ...this.#shared,
      ...settings,
    });
  }
}

function isWithin(scope: FastifyInstance, app: FastifyInstance): boolean {
  return scope === app || Object.prototype.isPrototypeOf.call(app, scope);
}

/** Names the routes that opted in where no registration of the plugin could see them. */
function reportUnseen(app: FastifyInstance, earlier: string, log: Logger): void {
  for (const route of (declaredRoutes(app) ?? []).filter(hasOptedIn)) {
    if (handled.has(route.options)) continue;
    handled.add(route.options);
    log.warn(
      {},
      `${route.method} ${route.url} has config.mcp, but is outside the plugin that registered routeTools. Register routeTools on the app itself.`,
    );
  }
  if (!earlier.includes('/')) return;
  log.warn(
    { routes: earlier },
    'Some routes were declared before routeTools had loaded, so config.mcp has no effect on them. ' +
      "Put await app.register(routeTools, …) before them, or import 'mcp-mount/routes' before the app is made.",
  );
}

async function plugin(app: FastifyInstance, options: RouteToolsOptions): Promise<void> {
  checkOptionNames('routeTools', options, OPTIONS);
  checkRequestOptions('routeTools', options);
  const log = startUpLogger(app, options.server);
  const tools = new RouteTools(app, options);

  const declared = declaredRoutes(app);
  const earlier = declared ? '' : app.printRoutes({ commonPrefix: false });
  const unclaimed = declared?.filter((route) => isWithin(route.scope, app) && !handled.has(route.options));
  for (const route of unclaimed ?? []) tools.take(route);
  watchRoutes(app, (route) => tools.take(route));
  app.addHook('onReady', async () => {
    tools.settle(log);
    reportUnseen(app, earlier, log);
  });
}

/** Makes a tool of each Fastify route that has `config.mcp`: `app.register(routeTools, { server })`. */
export const routeTools = fastifyPlugin(plugin, { name: 'mcp-mount-routes', fastify: '5.x' }) as (
  app: object,
  options: RouteToolsOptions,
) => Promise<void>;
