import type { IncomingMessage } from 'node:http';
import type { HttpEndpoint } from '#core';

const CONNECT_TIMEOUT = 'The limit of connect-timeout';

/** A request that has passed `connect-timeout`. */
type TimedRequest = IncomingMessage & { timedout?: boolean; clearTimeout?: () => void };

const hasReadLimit = new WeakSet<HttpEndpoint>();

/**
 * `connect-timeout` shows its timer only to the global `clearTimeout`. So that is replaced for one synchronous
 * call, by a function that reads the timer's delay and leaves it running.
 */
function limitOf(request: TimedRequest): number | undefined {
  const original = globalThis.clearTimeout;
  let ms: number | undefined;
  const read = (timer?: { _idleTimeout?: number }): void => void (ms = timer?._idleTimeout);
  try {
    if (Reflect.set(globalThis, 'clearTimeout', read)) request.clearTimeout?.();
  } finally {
    Reflect.set(globalThis, 'clearTimeout', original);
  }
  // A timer that the app has cleared has a delay of -1.
  return ms !== undefined && ms > 0 ? ms : undefined;
}

/** These hosts do not know their server, so they learn of its timeouts from its requests. */
export function noteTimeouts(endpoint: HttpEndpoint, request: TimedRequest): void {
  endpoint.noteTimeout("The HTTP server's timeout", request.socket?.timeout);
  if (request.timedout === undefined) return;
  if (!hasReadLimit.has(endpoint)) {
    hasReadLimit.add(endpoint);
    endpoint.noteTimeout(CONNECT_TIMEOUT, limitOf(request));
  }
  // The app may give some requests another limit than the first.
  request.once('timeout', (ms: number) => endpoint.noteTimeout(CONNECT_TIMEOUT, ms));
}
