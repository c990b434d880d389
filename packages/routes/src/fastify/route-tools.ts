import {
  checkOptionNames,
  isObject,
  objectOf,
  quote,
  runtimeOf,
  type Definition,
  type McpServer,
} from '#core';
import type { FastifyInstance } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { toolNames } from '../names.js';
import type { RequestOptions, RouteToolOptions } from '../options.js';
import { checkRequestOptions, joinTexts, routeTool } from '../route-tool.js';
import { UnsupportedRoute } from '../route.js';
import { appTransport } from '../transports/app.js';
import type { Transport } from '../transports/transport.js';
import { declaredRoutes, markOf, watchRoutes, type DeclaredRoute } from './declared-routes.js';
import { routeOf } from './opted-in-route.js';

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

const LOAD_EARLIER =
  "Put await app.register(routeTools, …) before your routes, or import 'mcp-mount/routes' before the app is made.";

/** The routes that some registration has taken, so that one with another server leaves them alone. */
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

  get isEmpty(): boolean {
    return this.#routes.length === 0;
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
  settle(): void {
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
        if (!(error instanceof UnsupportedRoute)) throw error;
        throw new TypeError(`${label} has config.mcp, but cannot be a tool: ${error.message}`, {
          cause: error,
        });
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
    const { summary, description } = objectOf(declared.options.schema);
    const options = {
      description: joinTexts(summary, description),
      ...this.#shared,
      ...settingsOf(declared),
    };
    return routeTool(name, routeOf(declared, options), this.#transport, options, summary);
  }
}

/** Throws for a route that opted in where no registration of the plugin could see it. */
function refuseUnseen(app: FastifyInstance): void {
  const unseen = declaredRoutes(app)?.find((route) => hasOptedIn(route) && !handled.has(route.options));
  if (!unseen) return;
  throw new TypeError(
    `${unseen.method} ${unseen.url} has config.mcp, but is outside the plugin that registered routeTools. ` +
      'Register routeTools on the app itself.',
  );
}

/** Only a request shows the config of a route that was declared before anything watched. */
function reportHiddenRoutes(app: FastifyInstance, server: McpServer): void {
  const runtime = runtimeOf(server);
  const reported = new Set<string>();
  app.addHook('onRequest', ({ routeOptions: { config, url } }, _reply, done) => {
    if (config.mcp && !markOf(config) && !reported.has(url!)) {
      reported.add(url!);
      runtime.log.error(
        {},
        `${url} has config.mcp, but was declared before routeTools had loaded. ${LOAD_EARLIER}`,
      );
    }
    done();
  });
}

async function plugin(app: FastifyInstance, options: RouteToolsOptions): Promise<void> {
  checkOptionNames('routeTools', options, OPTIONS);
  checkRequestOptions('routeTools', options);
  const tools = new RouteTools(app, options);

  const declared = declaredRoutes(app);
  // Fastify does not show the config of a route that was declared before anything watched.
  const hasHiddenRoutes = !declared && app.printRoutes().includes('/');
  if (hasHiddenRoutes) reportHiddenRoutes(app, options.server);
  // Only this scope, and those below it, have its decorators.
  const inScope = Symbol('routeTools');
  app.decorate(inScope, true);
  const unclaimed = declared?.filter(
    (route) => route.scope.hasDecorator(inScope) && !handled.has(route.options),
  );
  for (const route of unclaimed ?? []) tools.take(route);
  watchRoutes(app, (route) => tools.take(route));
  app.addHook('onReady', async () => {
    tools.settle();
    refuseUnseen(app);
    if (!hasHiddenRoutes || !tools.isEmpty) return;
    throw new TypeError(
      `routeTools found no route with config.mcp, and cannot see those declared before it had loaded. ${LOAD_EARLIER}`,
    );
  });
}

/** Makes a tool of each Fastify route that has `config.mcp`: `app.register(routeTools, { server })`. */
export const routeTools = fastifyPlugin(plugin, { name: 'mcp-mount-routes', fastify: '5.x' }) as (
  app: object,
  options: RouteToolsOptions,
) => Promise<void>;
