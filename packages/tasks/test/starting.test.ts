import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { redisBackend } from 'mcp-mount/redis';
import { expect, onTestFinished, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

test.runIf(HAS_REDIS)('a queued task waits for the rest of a Fastify app to load', async () => {
  const { url } = await startRedis();
  const app = Fastify();
  onTestFinished(() => app.close());
  const addTool = (mcp) => mcp.tool('report', { task: 'required' }, () => app.db.connection.name);
  const { client } = await serve(addTool, { backend: redisBackend({ url, worker: false }) });
  const taskId = await client.start('report');

  /** Takes many more round trips to Redis than a worker needs to run the task. */
  async function slowly(value) {
    for (let trip = 0; trip < 30; trip++) await client.get(taskId);
    return value;
  }
  const server = new McpServer({ name: 'Tasks', backend: redisBackend({ url }) });
  addTool(server);
  await app.register(mcpPlugin, { server });
  app.decorate('db', await slowly({}));
  app.addHook('onReady', async () => void (app.db.connection = await slowly({ name: 'orders' })));
  await app.ready();

  expect(textOf((await client.ended(taskId)).result)).toBe('orders');
});
