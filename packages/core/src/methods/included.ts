import type { Frame } from '../call/frame.js';
import type { MethodResult } from '../call/method-result.js';
import { runMiddleware } from '../call/middleware.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Item } from '../catalog/item.js';
import type { Namespace } from '../catalog/namespace.js';
import type { Entry } from '../catalog/section.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { isObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';

type Serve = (frame: Frame) => MaybePromise<MethodResult>;

/** The included servers that lead to an entry, except those whose middleware the frame is already inside. */
function serversToEnter({ namespace: { chain } }: Entry<Item>, { owner }: Frame): readonly Namespace[] {
  const entered = (owner as Namespace).chain;
  const depth = chain.findIndex(({ path }, index) => path !== entered[index]?.path);
  return depth === -1 ? [] : chain.slice(depth);
}

export function hasMiddlewareToPass(entry: Entry<Item>, frame: Frame): boolean {
  return serversToEnter(entry, frame).some(({ server }) => server.middleware.length > 0);
}

/** Serves an item inside the lifespan and the middleware of each included server that leads to it. */
export function serveEntry(entry: Entry<Item>, outer: Frame, serve: Serve): MaybePromise<MethodResult> {
  outer.entry = entry;
  const servers = serversToEnter(entry, outer);

  function enter(depth: number, frame: Frame): MaybePromise<MethodResult> {
    const owner = servers[depth];
    if (!owner) return serve(frame);
    const { lifespan, middleware } = owner.server;
    const inner = frame.child({ owner, request: renamed(frame.request, entry, owner) });
    const next: Serve = () => enter(depth + 1, inner);
    return andThen(lifespan.starting, () =>
      middleware.length > 0 ? runMiddleware(middleware, next, inner) : next(inner),
    );
  }
  return enter(0, outer);
}

/** The request with the name by which this server knows the tool or prompt. */
function renamed(request: RpcRequest, entry: Entry<Item>, { prefix }: Namespace): RpcRequest {
  if (entry.name === entry.item.name) return request;
  const name = entry.name.slice(prefix.length);
  const { params } = request;
  const isCompletion = request.method === 'completion/complete' && isObject(params.ref);
  return {
    ...request,
    params: isCompletion ? { ...params, ref: { ...(params.ref as object), name } } : { ...params, name },
  };
}

/**
 * Middleware may ask before the item has been looked up, and the item's `replay` decides how. So where there is
 * middleware, this looks it up first. A failure is left for the method, so that the middleware sees it.
 */
export function findEarly(
  catalog: Catalog,
  frame: Frame,
  find: () => Promise<Entry<Item>>,
): Promise<void> | void {
  if (catalog.server.middleware.length === 0) return;
  return find().then(
    (entry) => void (frame.entry = entry),
    () => {},
  );
}
