import type { IncomingMessage } from 'node:http';
import type { FastifyInstance, onRequestHookHandler } from 'fastify';

/** What Fastify's router has chosen for a request. */
export interface Match {
  /** `undefined` if no route takes the request. */
  readonly params: object | undefined;
  /** The route's path, as it was declared. */
  readonly url?: string | undefined;
  readonly config?: object;
  /** Whether `rewriteUrl` has changed the request's path. */
  readonly isRewritten?: boolean;
}

const IS_OWN = Symbol('mcp-mount guard');
type GuardedMessage = IncomingMessage & { [IS_OWN]?: (match: Match) => boolean };

/** Whether an app has booted since it was given the hook, by the HTTP server that all of its scopes share. */
const hasBooted = new WeakMap<object, boolean>();

/** Only a hook learns which route was chosen, after `rewriteUrl` and every constraint have had their say. */
const stopAtOtherRoute: onRequestHookHandler = (request, reply, done) => {
  const isOwn = (request.raw as GuardedMessage)[IS_OWN];
  if (!isOwn) return done();
  const { url, config } = request.routeOptions;
  const params = request.is404 ? undefined : (request.params as object);
  if (isOwn({ params, url, config, isRewritten: request.url !== request.originalUrl })) return done();
  reply.hijack().raw.writeHead(404).end();
};

/** Adds the hook to an app, once. */
export function addGuard(app: FastifyInstance): void {
  if (hasBooted.has(app.server)) return;
  hasBooted.set(app.server, false);
  try {
    app.addHook('onRequest', stopAtOtherRoute);
    app.addHook('onReady', async () => void hasBooted.set(app.server, true));
  } catch {
    // Fastify refuses hooks once it has booted.
  }
}

/** True from an app's boot on. It stays false for an app that had booted before this module was loaded. */
export function isGuarded(app: FastifyInstance): boolean {
  return hasBooted.get(app.server) === true;
}

/** Has a tool's request end before the app's own hooks, unless `isOwn` accepts the route that is chosen for it. */
export function guardRequest(message: GuardedMessage, isOwn: (match: Match) => boolean): void {
  message[IS_OWN] = isOwn;
}
