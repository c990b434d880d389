import type { FastifyInstance } from 'fastify';
import { declaredRoutes } from './declared-routes.js';

/** Such an app is booted by its owner, and may run tasks from the moment that the plugin has loaded. */
function servesMcp(app: FastifyInstance): boolean {
  const scopes = [app, ...(declaredRoutes(app) ?? []).map(({ scope }) => scope)];
  return scopes.some((scope) => scope.hasPlugin('mcp-mount'));
}

/**
 * Makes the function that a call awaits before its first request. A call boots the app, as `inject` does.
 * A task from before a restart must wait instead, since an app that has booted takes no more routes.
 */
export function readinessOf(app: FastifyInstance): (isTask: boolean) => Promise<void> {
  const booting = new Promise<void>((resolve) => {
    try {
      app.addHook('onReady', async () => resolve());
    } catch {
      // Fastify refuses the hook once it has booted.
      resolve();
    }
  });
  return async (isTask) => {
    if (isTask && !app.server.listening && servesMcp(app)) await booting;
    await app.ready();
  };
}
