import Fastify from 'fastify';
import { defineTool, McpServer, memoryBackend } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { appLogin } from 'mcp-mount/login';
import { nodeHandler } from 'mcp-mount/node';
import { routeTools } from 'mcp-mount/routes';
import { expect, onTestFinished, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { serve } from '@mcp-mount/test-support/task-sites';

const THREE_BACKENDS = /needs a backend.*postgresBackend.*redisBackend.*memoryBackend/;
const PUBLIC = { publicUrl: 'https://shop.example/mcp' };

const newServer = (options) => new McpServer({ name: 'Shop', logger: recordingLogger(), ...options });
const withTask = (server) => server.tool('export', { task: 'optional' }, () => 'done');
const login = () => appLogin({ identify: () => null, recheck: () => null, loginUrl: () => '/login' });

async function boot(server, mount, afterMount = () => {}) {
  const app = Fastify();
  onTestFinished(() => app.close());
  await app.register(mcpPlugin, { server, ...mount });
  await Promise.resolve(afterMount(app));
  await app.ready();
  return 'started';
}

test.each([
  PUBLIC,
  { publicUrl: 'https://10.0.0.7:3000/mcp' },
  { allowedHosts: ['localhost', '*.shop.example'] },
  { allowedHosts: 'any' },
])('a task tool without a backend is refused at start on %j', async (mount) => {
  await expect(boot(withTask(newServer()), mount)).rejects.toThrow(THREE_BACKENDS);
});

test.each([
  ['by default', {}, {}],
  ['on loopback', {}, { publicUrl: 'http://127.0.0.1:3000/mcp', allowedHosts: ['[::1]', '*.localhost'] }],
  ['with a backend', { backend: memoryBackend() }, PUBLIC],
  ['with a store for tasks', { tasks: memoryBackend() }, PUBLIC],
])('a task tool starts %s', async (_, options, mount) => {
  expect(await boot(withTask(newServer(options)), mount)).toBe('started');
});

test('appLogin needs a backend too, which a store for tasks does not replace', async () => {
  const start = (options, mount = PUBLIC) => boot(newServer(options), { ...mount, auth: login() });
  await expect(start()).rejects.toThrow(/^appLogin needs a backend/);
  await expect(start({ tasks: memoryBackend() })).rejects.toThrow(THREE_BACKENDS);
  expect(await start({ backend: memoryBackend() })).toBe('started');
  expect(await start({}, { publicUrl: 'http://localhost:3000/mcp' })).toBe('started');
});

test.each([
  ['is added after the mount', (server) => withTask(server)],
  ['is of an included server', (server) => server.include(withTask(newServer({ name: 'Stock' })))],
  [
    'is a route',
    async (server, app) => {
      await app.register(routeTools, { server });
      app.post('/exports', { config: { mcp: { name: 'export', task: 'required' } } }, () => 'done');
    },
  ],
])('a task tool that %s is refused before the app is ready', async (_, add) => {
  const server = newServer();
  await expect(boot(server, PUBLIC, (app) => add(server, app))).rejects.toThrow(THREE_BACKENDS);
});

test('a host that starts in the background refuses when it is made, or when the server is started', async () => {
  expect(() => nodeHandler({ server: withTask(newServer()), ...PUBLIC })).toThrow(THREE_BACKENDS);
  const server = newServer();
  nodeHandler({ server, ...PUBLIC });
  await expect(withTask(server).start()).rejects.toThrow(THREE_BACKENDS);
});

test("a source's tool, which no start can see, is refused when it would make a task", async () => {
  const tools = () => [defineTool('export', { task: 'required' }, () => 'done')];
  const { client, logger } = await serve((mcp) => mcp.source('own', { key: () => 'all' }, tools), {
    backend: undefined,
    mount: PUBLIC,
  });
  expect(await client.call('export')).toMatchObject({ resultType: 'complete', isError: true });
  expect(logger.lines).toContainEqual(
    expect.objectContaining({
      level: 'error',
      err: expect.objectContaining({ message: expect.stringMatching(THREE_BACKENDS) }),
    }),
  );
});
