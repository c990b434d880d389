import type { Catalog } from '../catalog/catalog.js';
import { toWire, type Block } from '../catalog/resource-contents.js';
import type { ResourceMatch } from '../catalog/section.js';
import type { CatalogView } from '../catalog/view.js';
import { HandlerContext, type Place } from '../call/context.js';
import { Cacheable, type MethodResult } from '../call/method-result.js';
import type { Frame } from '../call/frame.js';
import { ResourceNotFoundError, UsageError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { checkUriLength, uriParam } from '../protocol/params.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { serveEntry } from './included.js';

/** Serves `resources/read`. */
export function read(catalog: Catalog, outer: Frame): MaybePromise<MethodResult> {
  const uri = uriParam(outer.request.params);
  return andThen(open(catalog.viewOf(outer), uri, outer), ({ entry, variables }) =>
    serveEntry(entry, outer, (frame) => {
      const { item } = entry;
      frame.args = variables;
      return andThen(
        item.read(uri, variables, frame.context),
        (blocks) => new Cacheable({ contents: blocks.map(toWire) }, item.cache),
      );
    }),
  );
}

/** Serves `ctx.readResource`. */
export async function readFrom(catalog: Catalog, uri: string, frame: Frame, from: Place): Promise<Block[]> {
  if (from.readDepth >= LIMITS.nestedReads) {
    throw new UsageError(`Resources read each other ${LIMITS.nestedReads} levels deep. Break the loop.`);
  }
  const { entry, variables } = await open(catalog.viewOf(frame).renewed(), checkUriLength(uri), frame);
  const { item, namespace: owner } = entry;
  await owner.server.lifespan.starting;
  // Resolvers get a template's variables as their arguments, as they would in a client's read.
  const template = item.isTemplate ? { uri, variables } : undefined;
  return item.read(
    uri,
    variables,
    new HandlerContext(frame, { ...from, owner, template, readDepth: from.readDepth + 1 }),
  );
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
