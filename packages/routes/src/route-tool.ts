import {
  callOf,
  defineTool,
  frameOf,
  quote,
  wholeNumber,
  type Context,
  type Definition,
  type JsonObject,
} from '#core';
import { hintsFor, titleFor } from './annotations.js';
import { Arguments } from './arguments.js';
import { fileTool, routeForFiles, type RouteCall } from './file-tools.js';
import { headersOf } from './headers.js';
import type { RequestOptions, RouteToolOptions } from './options.js';
import { decompress, isCompressed } from './reply-body.js';
import { Results } from './results.js';
import type { LinkedSchema, Route } from './route.js';
import { fieldsOf } from './schemas/fields.js';
import { linkSchema } from './schemas/link.js';
import { publish } from './schemas/publish.js';
import type { Transport } from './transports/transport.js';

/** Checks the options that all three ways share, and gives the limit on a result. */
export function checkRequestOptions(owner: string, { headers, maxResultChars }: RequestOptions): number {
  if (headers !== undefined && typeof headers !== 'function') {
    throw new TypeError(`${owner}: headers must be a function, as in (ctx) => ({ 'x-api-key': key }).`);
  }
  return wholeNumber(`${owner}: maxResultChars`, maxResultChars, 100_000);
}

/** A route's summary and description as a tool's description. */
export function joinTexts(...texts: readonly unknown[]): string | undefined {
  const filled = texts.filter((text) => typeof text === 'string').map((text) => text.trim());
  return [...new Set(filled)].filter(Boolean).join('\n\n') || undefined;
}

function requirePathFields(owner: string, input: LinkedSchema, names: readonly string[]): void {
  const { properties } = fieldsOf(input);
  const missing = names.find((name) => !properties.has(name));
  if (missing !== undefined)
    throw new TypeError(`${owner}: input has no field ${quote(missing)}, which the path needs.`);
}

/** The tool that calls a route. All three ways of describing a route end here. */
export function routeTool(
  name: string,
  route: Route,
  transport: Transport,
  options: RouteToolOptions,
  summary?: unknown,
): Definition<'tool'> {
  const owner = `Tool ${quote(name)}`;
  const label = `${route.method} ${route.path.source}`;
  const maxChars = checkRequestOptions(owner, options);
  const {
    name: _name,
    maxResultChars: _maxResultChars,
    headers: ownHeaders,
    download,
    upload,
    ...toolOptions
  } = options;
  const { input, description = label, annotations } = toolOptions;

  const ownInput = input && linkSchema(input);
  const args = new Arguments(routeForFiles(owner, route, options, ownInput), ownInput);
  if (ownInput) requirePathFields(owner, ownInput, args.pathNames);
  const results = new Results(label, maxChars, toolOptions.output !== undefined);
  const { byteLimit } = results;
  let hasHinted = false;

  const call: RouteCall = {
    place: (given, ctx) => args.place(given, frameOf(ctx).request.params.arguments),
    async send({ path, query, payload, pipeTo }, ctx) {
      const headers = headersOf(route, payload, ownHeaders && (await ownHeaders(ctx)), ctx);
      const reply = await transport({ route, path, query, headers, payload, byteLimit, pipeTo }, ctx);
      if (reply.status === 401 && !hasHinted) {
        hasHinted = true;
        callOf(ctx).exchange.log.warn(
          { tool: name },
          `${label} answered 401 to its tool. The request has none of the client's credentials. ` +
            "Let the app's auth hook accept mcpCaller(request), or give the route a credential with the headers option.",
        );
      }
      return isCompressed(reply) ? decompress(reply, byteLimit) : reply;
    },
    read: (reply) => results.of(reply),
  };
  const handler = async (given: JsonObject, ctx: Context): Promise<unknown> =>
    call.read(await call.send(call.place(given, ctx), ctx), ctx);

  const title = toolOptions.title ?? annotations?.title ?? titleFor(name, summary);
  const hints = hintsFor(route.method, annotations);
  const all = {
    ...toolOptions,
    title,
    description,
    annotations: hints,
    input: input ?? publish(args.schema),
  };
  return download || upload
    ? fileTool(name, all, upload, call)
    : defineTool(name, all as never, handler as never);
}
