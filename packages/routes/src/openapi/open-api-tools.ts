import {
  checkOptionNames,
  checkOptionTypes,
  isObject,
  isPromise,
  listOf,
  quote,
  stderrLogger,
  type Definition,
  type Logger,
} from '#core';
import { lackOfHeaders } from '../header-arguments.js';
import { toolNames } from '../names.js';
import type { App, RequestOptions, RouteToolOptions } from '../options.js';
import { checkRequestOptions, joinTexts, routeTool } from '../route-tool.js';
import { UnsupportedRoute } from '../route.js';
import { appTransport, isFastify } from '../transports/app.js';
import { avoidingOthers } from '../transports/other-routes.js';
import { httpTransport } from '../transports/over-http.js';
import { loadDocument } from './document.js';
import { Operations } from './operations.js';

/** An operation of a document, as `include` sees it. */
export interface Operation {
  /** Its `operationId`, or its tool's name if it has none. */
  readonly id: string;
  /** In capitals, as in `GET`. */
  readonly method: string;
  /** As the document writes it, as in `/projects/{id}`. */
  readonly path: string;
  readonly tags: readonly string[];
  readonly deprecated: boolean;
}

/** The options of `openApiTools`. Give either `app` or `baseUrl`. */
export interface OpenApiToolsOptions extends RequestOptions {
  /** An OpenAPI 2.0 or 3.0 to 3.2 document, or the path or `file:` URL of one in JSON or YAML. */
  document: object | string;
  /** Chooses the operations that become tools. An object also gives that tool's options. */
  include: (operation: Operation) => boolean | RouteToolOptions | null | undefined;
  /** The app whose routes are called, in process. */
  app?: App;
  /** Where the API is called over HTTP, as in `https://api.example/v1`. The document's `servers` are never used. */
  baseUrl?: string | URL;
  /** Default: none. What stands before each of the document's paths, as in `/api/v1`. */
  prefix?: string;
  /** Told of each operation that cannot be a tool. Default: the Fastify app's logger, or else stderr. */
  logger?: Logger;
}

const OWNER = 'openApiTools';
const OPTIONS = ['document', 'include', 'app', 'baseUrl', 'prefix', 'logger', 'headers', 'maxResultChars'];

function checkOptions(options: OpenApiToolsOptions): void {
  if (!isObject(options as unknown) || typeof options.include !== 'function') {
    throw new TypeError(
      `${OWNER}: give include, which chooses the operations, as in ({ tags }) => tags.includes('projects').`,
    );
  }
  checkOptionNames(OWNER, options, OPTIONS);
  checkOptionTypes(OWNER, options);
  checkRequestOptions(OWNER, options);
  if ((options.app === undefined) === (options.baseUrl === undefined)) {
    throw new TypeError(
      `${OWNER}: give either app, to call its routes in process, or baseUrl, to call them over HTTP.`,
    );
  }
  if (options.prefix && !options.prefix.startsWith('/'))
    throw new TypeError(`${OWNER}: prefix must begin with "/".`);
}

/** Fastify's logger if it is switched on, or else stderr. */
function startUpLogger(app: unknown): Logger {
  return isFastify(app) && app.log.level !== undefined ? app.log : stderrLogger;
}

/** Logs why an operation of a document is no tool. A mistake in the options is thrown again. */
function reportSkipped(log: Logger, label: string, error: unknown): void {
  // References that are nested thousands deep overflow the stack.
  const reason =
    error instanceof RangeError
      ? 'its schemas are nested too deeply.'
      : error instanceof UnsupportedRoute && error.message;
  if (!reason) throw error;
  log.warn({ route: label }, `${label} is not a tool: ${reason}`);
}

/** Makes a tool for `addTool` of each operation in an OpenAPI document that `include` chooses. */
export async function openApiTools(options: OpenApiToolsOptions): Promise<Definition<'tool'>[]> {
  checkOptions(options);
  const { include, app, baseUrl, headers, maxResultChars, logger = startUpLogger(app) } = options;
  const prefix = options.prefix?.replace(/\/+$/, '') ?? '';
  const operations = new Operations(await loadDocument(options.document), prefix);
  const { all } = operations;
  const known = all.map((each) => ({ ...each, parameters: () => operations.read(each).route.parameters }));
  const send = baseUrl === undefined ? appTransport(OWNER, app) : httpTransport(OWNER, baseUrl);
  // Where Fastify ignores case, its own router says so.
  const transport = avoidingOthers(send, known, { ignoresCase: !isFastify(app), decodesSlashes: !app });
  for (const [path, error] of operations.unreadable) reportSkipped(logger, path, error);

  const named = all.map(({ method, path, definition: { operationId } }) => ({
    id: typeof operationId === 'string' ? operationId : undefined,
    method,
    path: path.source.slice(prefix.length),
  }));
  // Made from all operations, so that no name changes with what is included.
  const names = toolNames(named);
  const tools = new Map<string, Definition<'tool'>>();

  all.forEach((operation, index) => {
    const { id = names[index]!, method, path } = named[index]!;
    const label = `${method} ${path} (${id})`;
    // Without its tags, `include` could not tell whether it is wanted.
    if (operation.fault) return reportSkipped(logger, label, operation.fault);
    const { tags, deprecated, summary, description } = operation.definition;
    const verdict = include({
      id,
      method,
      path,
      tags: listOf(tags).map(String),
      deprecated: deprecated === true,
    });
    if (isPromise(verdict)) throw new TypeError(`${OWNER}: include must answer at once, not with a promise.`);
    if (!verdict) return;
    const settings = {
      description: joinTexts(summary, description),
      headers,
      maxResultChars,
      ...(isObject(verdict) && verdict),
    } as RouteToolOptions;
    const { name = names[index]! } = settings;
    if (tools.has(name))
      throw new TypeError(`${OWNER}: include gave two operations the name ${quote(name)}.`);
    try {
      const { route, neededHeaders } = operations.read(operation);
      const lack = settings.headers ? undefined : lackOfHeaders(neededHeaders, settings.headerArguments);
      // Only an app in this process can take `mcpCaller` in place of a header.
      if (lack && !app) throw new UnsupportedRoute(lack);
      tools.set(name, routeTool(name, route, transport, settings, summary));
      if (lack) logger.warn({ route: label }, `${label} fails unless the app accepts mcpCaller: ${lack}`);
    } catch (error) {
      reportSkipped(logger, label, error);
    }
  });
  return [...tools.values()];
}
