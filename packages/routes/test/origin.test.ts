import Fastify from 'fastify';
import { defineRouteTool } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import { FASTIFY, FETCH, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { newServer } from './support.js';

const UNKNOWN = '192.0.0.8';
const TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

/** Gives a function that tells the address which a route sees for a call with these headers. */
async function start(host, { task, ...options } = {}) {
  const app = Fastify().get('/who', ({ ip }) => ({ ip }));
  const server = newServer().addTool(defineRouteTool('who', { app, route: 'GET /who', task }));
  const site = await host.start({ server, ...options });
  return async (headers) => {
    const client = await site.connect({ headers, capabilities: TASKS });
    const { taskId, structuredContent } = await client.call('who');
    if (!task) return structuredContent.ip;
    const result = async () => (await client.result('tasks/get', { taskId })).result;
    await expect.poll(result).toBeDefined();
    return (await result()).structuredContent.ip;
  };
}

describe('behind a proxy on the same machine that the framework does not trust', () => {
  describe.each(HTTP_HOSTS)('on $name', (host) => {
    test.each([undefined, 'required'])('a remote client does not look local (task: %s)', async (task) => {
      const addressFor = await start(host, { task });
      expect(await addressFor({ 'x-forwarded-for': '203.0.113.9' })).toBe(UNKNOWN);
      expect(await addressFor({ 'x-forwarded-for': '::1' })).toBe(host === FETCH ? UNKNOWN : '127.0.0.1');
    });
  });

  test.each([
    [{ 'x-real-ip': '2001:db8::1' }, UNKNOWN],
    [{ 'x-real-ip': '::1:2' }, UNKNOWN],
    [{ 'x-forwarded-for': '127.0.0.1, 203.0.113.9' }, UNKNOWN],
    [{ 'x-forwarded-for': '127.0.0.1', 'x-real-ip': '203.0.113.9' }, UNKNOWN],
    [{ forwarded: 'proto=https;For="[2001:db8::1]:4711"' }, UNKNOWN],
    [{ forwarded: 'for=_hidden' }, UNKNOWN],
    [{ forwarded: 'for="[::1]:4711";proto=https, for=127.0.0.1' }, '127.0.0.1'],
    [{ 'x-forwarded-for': '::ffff:127.0.0.1, 127.0.0.1:4711' }, '127.0.0.1'],
  ])('the headers %j give %s', async (headers, address) => {
    expect(await (await start(FASTIFY))(headers)).toBe(address);
  });
});

test('a client that claims to be local through a trusted proxy does not look so', async () => {
  const addressFor = await start(FASTIFY, { fastify: { trustProxy: true } });
  expect(await addressFor({ 'x-forwarded-for': '127.0.0.1, 203.0.113.9' })).toBe(UNKNOWN);
});
