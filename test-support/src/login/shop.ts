import { memoryBackend } from 'mcp-mount';
import { appLogin } from 'mcp-mount/login';
import { onTestFinished, vi } from 'vitest';
import { createServer } from '../callers.js';
import { RESOURCE } from '../issuer.js';
import { FASTIFY } from '../hosts.js';
import { recordingLogger } from '../logger.js';

export const SCOPES = { 'books:read': 'See your orders', 'books:write': 'Order books' };
export const ADA = { subject: 'ada', claims: { name: 'Ada Lovelace', role: 'staff' } };
export const BOB = { subject: 'bob' };
export const MINUTE = 60 * 1000;
export const DAY = 24 * 60 * MINUTE;

/** The cookie of a user who is logged in. It is simply the user, encoded. */
export const cookieOf = (user) => `user=${Buffer.from(JSON.stringify(user)).toString('base64url')}`;

export function identify({ headers }) {
  const [, user] = /user=([\w-]+)/.exec(headers.cookie ?? headers.get?.('cookie') ?? '') ?? [];
  return user ? JSON.parse(Buffer.from(user, 'base64url').toString()) : null;
}

export const recheck = (auth) => auth;
export const loginUrl = (returnTo) => `/login?next=${encodeURIComponent(returnTo)}`;

/**
 * Starts an app that signs clients in. `options` go to `appLogin`, `server` to `McpServer` and `mount` to the
 * host. It is known as `resource`, as if behind a proxy, so that several can be replicas of each other.
 */
export async function startShop({ host = FASTIFY, server, mount, ...options } = {}) {
  const logger = recordingLogger();
  const login = appLogin({ identify, loginUrl, recheck, scopes: SCOPES, ...options });
  const mcp = createServer({ logger, backend: memoryBackend(), ...server });
  const site = await host.start({ server: mcp, publicUrl: RESOURCE, auth: login, ...mount });
  return { ...site, login, logger, resource: mount?.publicUrl ?? RESOURCE };
}

/** Sets the date of this process, and stops it there until the test ends. */
export function setDate(now) {
  vi.useFakeTimers({ toFake: ['Date'], now });
  onTestFinished(() => vi.useRealTimers());
}

export const pass = (ms) => setDate(Date.now() + ms);
