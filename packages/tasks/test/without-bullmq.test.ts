import { expect, test } from 'vitest';
import { startProgram } from '@mcp-mount/test-support/programs';

const HIDE_BULLMQ = `export function resolve(specifier, context, next) {
  return next(specifier === 'bullmq' ? 'bullmq-is-not-installed' : specifier, context);
}`;

const PROGRAM = `
  import { register } from 'node:module';
  register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(HIDE_BULLMQ)}`)});
  const { McpServer } = await import('mcp-mount');
  const { redisBackend, redisTasks } = await import('mcp-mount/redis');
  const url = 'redis://127.0.0.1:1';
  new McpServer({ name: 'Backend', backend: redisBackend({ url }) });
  await new McpServer({ name: 'Tasks', tasks: redisTasks({ url }) }).start().catch(({ message }) => console.log(message));`;

test('mcp-mount/redis loads without bullmq, and redisTasks says to install it', async () => {
  const program = startProgram(process.execPath, ['--input-type=module', '--eval', PROGRAM]);
  await program.exited;
  expect(program.output).toBe('redisTasks could not load BullMQ. Install it: npm install bullmq\n');
});
