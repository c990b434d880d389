import type { Item } from '../catalog/item.js';
import type { Namespace } from '../catalog/namespace.js';
import type { Entry } from '../catalog/section.js';
import { InnerFrame } from '../call/inner-frame.js';
import type { MethodResult } from '../call/method-result.js';
import type { Frame } from '../call/frame.js';
import { runMiddleware } from '../call/middleware.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { isObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';

type Serve = (frame: Frame) => MaybePromise<MethodResult>;

/** Serves an item inside the lifespan and the middleware of each included server that leads to it. */
export function serveEntry(
  entry: Entry<Item>,
  frame: Frame,
  serve: Serve,
  depth = 0,
): MaybePromise<MethodResult> {
  const owner = entry.namespace.chain[depth];
  if (!owner) return serve(frame);
  const { lifespan, middleware } = owner.server;
  const inner = new InnerFrame(frame, renamed(frame.request, entry, owner), { ...frame.place, owner });
  inner.tool = frame.tool;
  const next: Serve = () => serveEntry(entry, inner, serve, depth + 1);
  return andThen(lifespan.starting, () =>
    middleware.length > 0 ? runMiddleware(middleware, next, inner) : next(inner),
  );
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
