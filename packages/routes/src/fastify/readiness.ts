import type { FastifyInstance } from 'fastify';
import { declaredRoutes } from './declared-routes.js';
import { isGuarded } from './guard.js';

/** An app with `mcpPlugin` is booted by its owner, and may run tasks as soon as that plugin has loaded. */
function servesMcp(app: FastifyInstance): boolean {
  const scopes = [app, ...(declaredRoutes(app) ?? []).map(({ scope }) => scope)];
  return scopes.some((scope) => scope.hasPlugin('mcp-mount'));
}

/** Runs `work` once an app has all of its routes, which may be at once. A throw stops the app's start. */
export function whenBooted(app: FastifyInstance, work: () => void): void {
  // For a moment after its boot, Fastify still takes a hook that it will never run.
  if (isGuarded(app)) return work();
  try {
    app.addHook('onReady', async () => work());
  } catch {
    work();
  }
}

/**
 * Makes the function that a call awaits before its first request. A call boots the app, as `inject` does.
 * A task from before a restart must wait instead, since an app that has booted takes no more routes.
 */
export function readinessOf(app: FastifyInstance): (isTask: boolean) => Promise<void> {
  const booting = new Promise<void>((resolve) => whenBooted(app, resolve));
  return async (isTask) => {
    if (isTask && !app.server.listening && servesMcp(app)) await booting;
    await app.ready();
  };
}
