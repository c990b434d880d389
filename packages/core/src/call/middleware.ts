import { errorResult } from '../protocol/content.js';
import type { Peer } from './peer.js';
import { Cacheable, Streaming, type MethodResult } from './method-result.js';
import type { Method } from './method.js';
import type { Frame } from './frame.js';
import type { Middleware } from './types.js';
import { Serialized } from '../protocol/encode.js';
import { ToolError, UsageError } from '../protocol/errors.js';
import { isObject, type JsonObject } from '../support/json.js';
import { markHandled } from '../support/maybe-promise.js';

/** Runs a method inside middleware, outermost first. Its cache hints or its stream pass around the middleware. */
export async function runMiddleware<Client extends Peer>(
  chain: readonly Middleware[],
  serve: Method<Client>['serve'],
  frame: Frame<Client>,
): Promise<MethodResult> {
  let rewrap = (result: JsonObject): MethodResult => result;

  function unwrap(served: MethodResult): JsonObject {
    if (served instanceof Streaming) {
      rewrap = (result) => new Streaming(result, served.open);
      return served.result;
    }
    if (!(served instanceof Cacheable)) return served as JsonObject;
    const { result, hints } = served;
    const isList = result instanceof Serialized;
    // Middleware gets a copy of a list. What it leaves whole for this caller, it may filter for the next.
    rewrap = (changed) => new Cacheable(changed, isList ? { ttlMs: hints.ttlMs, scope: 'private' } : hints);
    return isList ? (JSON.parse(result.json) as JsonObject) : result;
  }

  async function runMethod(): Promise<JsonObject> {
    const { call } = frame;
    // Under replay, a handler cannot swallow the end of its round.
    const endsRound = (): boolean => call.isSuspended && call.asking.replay.endsFor(frame);
    try {
      const result = unwrap(await serve(frame));
      if (!endsRound()) return result;
      if (!frame.root.parent) call.asking.noteReturn();
    } catch (error) {
      if (!endsRound()) {
        if (error instanceof ToolError && frame.request.method === 'tools/call')
          return errorResult(error.message);
        throw error;
      }
    }
    return call.asking.replay.interrupt(frame);
  }

  async function runFrom(index: number): Promise<JsonObject> {
    const middleware = chain[index];
    if (!middleware) return runMethod();
    // Middleware may start `next()` and await something else first, or forget to return it.
    const result = await middleware(frame.context, () => markHandled(runFrom(index + 1)));
    if (isObject(result)) return result;
    throw new UsageError('A middleware gave no result. End it with: return next()');
  }

  const result = await runFrom(0);
  return rewrap(result);
}
