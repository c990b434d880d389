import { getEventListeners } from 'node:events';
import { isPromise } from '../support/maybe-promise.js';
import { withoutToken } from './bearer-token.js';
import type { Exchange } from './exchange.js';

type Listener = Parameters<AbortSignal['addEventListener']>[1];

/**
 * Node makes an uncaught exception of what a listener throws or rejects with. Any client can abort a handler's
 * signal, so this has such a failure logged. The prototype stays as it is, since some libraries check it.
 *
 * Node 20 frees a signal only in a full collection, and with it all that it refers to. So this keeps neither the
 * exchange nor a listener that was removed.
 */
export function guardListeners(signal: AbortSignal, { log, headers }: Exchange): AbortSignal {
  const { addEventListener, removeEventListener } = AbortSignal.prototype;
  let guards: WeakMap<Listener, Listener> | undefined;

  function report(error: unknown): void {
    log.error({ err: withoutToken(error, headers) }, 'A listener on ctx.signal failed.');
  }

  function guardOf(listener: Listener): Listener {
    if (Object(listener) !== listener) return listener;
    const guard =
      guards?.get(listener) ??
      ((event: Event): void => {
        try {
          const result: unknown =
            typeof listener === 'function' ? listener.call(signal, event) : listener.handleEvent(event);
          if (isPromise(result)) result.then(undefined, report);
        } catch (error) {
          report(error);
        }
      });
    (guards ??= new WeakMap()).set(listener, guard);
    return guard;
  }

  signal.addEventListener = (type: string, listener: Listener, options?: object | boolean) =>
    addEventListener.call(signal, type, guardOf(listener), options);
  signal.removeEventListener = (type: string, listener: Listener, options?: object | boolean) => {
    removeEventListener.call(signal, type, guards?.get(listener) ?? listener, options);
    if (getEventListeners(signal, 'abort').length === 0) guards = undefined;
  };
  return signal;
}
