import type { HttpEndpoint } from '#core';
import type { FastifyInstance } from 'fastify';
import { endIdleConnectionsOnClose } from './idle-connections.js';

/** By HTTP server, since Fastify runs close hooks one by one and all its mounts should drain at once. */
const mounted = new WeakMap<object, Set<HttpEndpoint>>();

/** Makes `app.close()` drain the endpoint before it waits for connections, which open streams would hold. */
export function drainOnClose(app: FastifyInstance, endpoint: HttpEndpoint): void {
  if (!mounted.has(app.server)) endIdleConnectionsOnClose(app);
  const endpoints = (mounted.get(app.server) ?? new Set<HttpEndpoint>()).add(endpoint);
  mounted.set(app.server, endpoints);

  async function drain(): Promise<void> {
    await Promise.allSettled([...endpoints].map((each) => each.close()));
  }
  app.addHook('preClose', drain);
  // By `preClose` Fastify refuses every request, also the answers to open questions. A close hook that is added this
  // late runs before that. Fastify does not promise so, and the hook above drains if it does not.
  app.addHook('onReady', async () => void app.addHook('onClose', drain));
  // Covers an app that never became ready, and reports a lifespan that failed to end.
  app.addHook('onClose', () => endpoint.close());
}
