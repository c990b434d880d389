import fastifyRateLimit from '@fastify/rate-limit';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import { defineRouteTool, mcpCaller } from 'mcp-mount/routes';
import { expect, test } from 'vitest';
import { as, guarded } from '@mcp-mount/test-support/callers';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ADA, limitedServer } from './support.js';

const isToolCall = (request) => mcpCaller(request) !== null;

/** Calls a route tool twice in an app that allows 100 requests, and gives how many of them that took. */
async function countedBy(host, addLimiter, mount) {
  const server = limitedServer({ limit: 10 });
  const site = await host.start({
    server,
    ...mount,
    async before(app) {
      await addLimiter(app);
      app.get('/api/cards', (_request, reply) => void reply.send({ cards: [] }));
      server.addTool(defineRouteTool('list_cards', { app, route: 'GET /api/cards' }));
    },
  });
  const client = await site.connect({ headers: as(ADA) });
  await client.call('list_cards');
  await client.call('list_cards');
  expect(server.outcomes).toEqual(['ok', 'ok']);
  const { headers } = await fetchHttp(new URL('/api/cards', site.url).href, { method: 'GET' });
  return 99 - Number(headers['x-ratelimit-remaining']);
}

test.each([
  [FASTIFY, (allowList) => (app) => app.register(fastifyRateLimit, { max: 100, allowList })],
  [EXPRESS, (skip) => (app) => app.use(expressRateLimit({ limit: 100, ...(skip && { skip }) }))],
])("the app's limiter counts a route tool once if it skips a tool's request (%#)", async (host, limiter) => {
  expect(await countedBy(host, limiter(undefined), guarded())).toBe(4);
  expect(await countedBy(host, limiter(isToolCall), guarded())).toBe(2);
});

test('for anonymous callers, it counts once if it leaves the endpoint out', async () => {
  const onFastify = (app) => app.register(fastifyRateLimit, { max: 100 });
  const onExpress = (app) => app.use('/api', expressRateLimit({ limit: 100 }));
  expect(await countedBy(FASTIFY, onFastify, { routeOptions: { config: { rateLimit: false } } })).toBe(2);
  expect(await countedBy(EXPRESS, onExpress)).toBe(2);
});
