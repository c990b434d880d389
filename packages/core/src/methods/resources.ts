import { logIfUnexpected } from '../call/failures.js';
import type { Frame } from '../call/frame.js';
import { Cacheable, type MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { Catalog } from '../catalog/catalog.js';
import { fromWire, toWire, type Block } from '../catalog/resource-contents.js';
import type { ResourceMatch } from '../catalog/section.js';
import type { CatalogView } from '../catalog/view.js';
import { ResourceNotFoundError, UsageError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { checkUriLength, uriParam } from '../protocol/params.js';
import type { JsonObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { findEarly, hasMiddlewareToPass, serveEntry } from './included.js';

/** `resources/read`. */
export function readMethod(catalog: Catalog): Method {
  const find = (frame: Frame): MaybePromise<ResourceMatch> =>
    open(catalog.viewOf(frame), uriParam(frame.request.params), frame);
  return {
    isCacheable: true,
    targetParam: 'uri',
    prepare: (frame) => findEarly(catalog, frame, async () => (await find(frame)).entry),
    authorize: find,
    serve: (frame) => andThen(find(frame), (match) => read(match, frame, match.variables)),
  };
}

function read({ entry, variables }: ResourceMatch, outer: Frame, args: unknown): MaybePromise<MethodResult> {
  const uri = uriParam(outer.request.params);
  return serveEntry(entry, outer, (frame) => {
    frame.args = args;
    return andThen(
      entry.item.read(uri, variables, frame.context),
      (blocks) => new Cacheable({ contents: blocks.map(toWire) }, entry.item.cache),
    );
  });
}

/** Serves `ctx.readResource`. The mounted server's middleware is around the reader already, and does not run again. */
export async function readFrom(catalog: Catalog, uri: string, reader: Frame): Promise<Block[]> {
  if (reader.readDepth >= LIMITS.nestedReads) {
    throw new UsageError(`Resources read each other ${LIMITS.nestedReads} levels deep. Break the loop.`);
  }
  const match = await open(catalog.viewOf(reader).renewed(), checkUriLength(uri), reader);
  const { entry, variables } = match;
  const { item, namespace: owner } = entry;
  // Resolvers get a template's variables as their arguments, as they would in a client's read.
  const args = item.isTemplate ? variables : reader.args;
  const frame = reader.child({ entry, readDepth: reader.readDepth + 1 });

  if (!hasMiddlewareToPass(entry, reader)) {
    await owner.server.lifespan.starting;
    Object.assign(frame, { owner, args });
    return item.read(uri, variables, frame.context);
  }
  frame.request = { ...reader.request, method: 'resources/read', params: { uri } };
  frame.tool = undefined;
  frame.args = {};
  const served = await read(match, frame, args);
  return fromWire(((served instanceof Cacheable ? served.result : served) as JsonObject).contents, uri);
}

/** Whether the included servers that lead to a resource let a subscription through their middleware. */
export async function letsSubscribe({ entry }: ResourceMatch, uri: string, outer: Frame): Promise<boolean> {
  if (!hasMiddlewareToPass(entry, outer)) return true;
  const request = { ...outer.request, method: 'resources/subscribe', params: { uri } };
  let hasPassed = false;
  try {
    await serveEntry(entry, outer.child({ request }), () => {
      hasPassed = true;
      return {};
    });
    return hasPassed;
  } catch (error) {
    logIfUnexpected(error, outer.call);
    return false;
  }
}

function open(view: CatalogView, uri: string, frame: Frame): MaybePromise<ResourceMatch> {
  const { auth } = frame.call;
  return andThen(view.resource(uri, auth), (match) => {
    if (!match) throw new ResourceNotFoundError(uri);
    const { guard, sourceId } = match.entry;
    guard.requireScopes(auth);
    if (guard.isRestricted || sourceId !== undefined) frame.call.markPrivate();
    return match;
  });
}
