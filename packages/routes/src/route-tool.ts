import {
  defineTool,
  frameOf,
  quote,
  wholeNumber,
  type Context,
  type Definition,
  type JsonObject,
} from '#core';
import { hasResultPages } from '#results';
import { hintsFor, titleFor } from './annotations.js';
import { Arguments } from './arguments.js';
import { fileTool, routeForFiles, type RouteCall } from './file-tools.js';
import { readHeaderArguments } from './header-arguments.js';
import { headersOf } from './headers.js';
import type { RequestOptions, RouteToolOptions } from './options.js';
import { decompress, isCompressed } from './reply-body.js';
import { noRoomFor, Results } from './results.js';
import type { LinkedSchema, Route } from './route.js';
import { fieldsOf } from './schemas/fields.js';
import { linkSchema } from './schemas/link.js';
import { publish } from './schemas/publish.js';
import { ReplyBodies } from './transports/bounded-body.js';
import type { Transport } from './transports/transport.js';
import { refuseUnknownFields } from './unknown-fields.js';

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

function requireFields(owner: string, input: LinkedSchema, names: readonly string[], user: string): void {
  const { properties } = fieldsOf(input);
  const missing = names.find((name) => !properties.has(name));
  if (missing !== undefined)
    throw new TypeError(`${owner}: input has no field ${quote(missing)}, which ${user} needs.`);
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
    maxResultChars,
    headers: ownHeaders,
    headerArguments,
    result,
    download,
    upload,
    ...toolOptions
  } = options;
  const { input, description = label, annotations } = toolOptions;

  const ownInput = input && linkSchema(input);
  const chosenHeaders = readHeaderArguments(owner, route, headerArguments);
  const args = new Arguments(routeForFiles(owner, route, options, ownInput), ownInput, chosenHeaders);
  if (ownInput) {
    requireFields(owner, ownInput, args.pathNames, 'the path');
    requireFields(owner, ownInput, headerArguments ?? [], 'headerArguments');
  }
  if (result !== undefined && typeof result !== 'function')
    throw new TypeError(`${owner}: result must be a function, as in (body) => ({ cards: body.cards }).`);
  const cut = new Results(label, maxChars, options);
  // What comes through a link is no tool's result, so it is not paged.
  const uncut = maxResultChars || download || upload ? cut : new Results(label, Infinity, options);
  const resultsFor = (ctx: Context): Results => (hasResultPages(ctx) ? uncut : cut);

  let hasHinted = false;
  function hintAtCaller(ctx: Context): void {
    if (hasHinted) return;
    hasHinted = true;
    frameOf(ctx).call.exchange.log.warn(
      { tool: name },
      `${label} answered 401 to its tool. The request has none of the client's credentials. ` +
        "Let the app's auth hook accept mcpCaller(request), or give the route a credential with the headers option.",
    );
  }
  const published = input ? undefined : publish(args.schema);

  const call: RouteCall = {
    async place(given, ctx) {
      if (published?.isCut) refuseUnknownFields(given, args.schema);
      const frame = frameOf(ctx);
      const problem = route.refine && (await route.refine(args.byPlace(given)));
      if (problem) throw frame.refuse('invalid_arguments', `Invalid arguments for ${name}. ${problem}`);
      return args.place(given, frame.request.params.arguments);
    },
    async send({ path, query, headers: ofArguments, payload, pipeTo }, ctx) {
      const headers = headersOf(route, ofArguments, payload, ownHeaders && (await ownHeaders(ctx)), ctx);
      const bodies = new ReplyBodies(resultsFor(ctx).byteLimit, ctx.auth);
      try {
        const sent = await transport({ route, path, query, headers, payload, bodies, pipeTo }, ctx);
        if (sent.status === 401) hintAtCaller(ctx);
        const reply = isCompressed(sent) ? await decompress(sent, bodies) : sent;
        if (bodies.isRefused) throw noRoomFor(reply);
        return reply;
      } finally {
        bodies.release();
      }
    },
    read: (reply, ctx) => resultsFor(ctx).of(reply, ctx),
  };
  const handler = async (given: JsonObject, ctx: Context): Promise<unknown> =>
    call.read(await call.send(await call.place(given, ctx), ctx), ctx);

  const title = toolOptions.title ?? annotations?.title ?? titleFor(name, summary);
  const hints = hintsFor(route.method, annotations);
  const all = {
    ...toolOptions,
    title,
    description,
    annotations: hints,
    input: input ?? published!.schema,
  };
  return download || upload
    ? fileTool(name, all, upload, call)
    : defineTool(name, all as never, handler as never);
}
