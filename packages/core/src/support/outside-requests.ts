import { AsyncResource } from 'node:async_hooks';

const resource = new AsyncResource('McpBackground');

/** Runs work that serves many callers, and so must not inherit the `AsyncLocalStorage` of the one who set it off. */
export function outsideRequests<T>(work: () => T): T {
  return resource.runInAsyncScope(work);
}
