import { McpServer, ToolError } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { expect, test } from 'vitest';
import { z as z4 } from 'zod';
import { z as z3 } from 'zod/v3';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';

const fields = (z) => ({ query: z.string(), limit: z.number() });
const register = (input) => new McpServer({ name: 'shop' }).tool('search', { input }, ({ query }) => query);

function refusalOf(input) {
  try {
    register(input);
  } catch (error) {
    return error.message;
  }
  return expect.unreachable('The schema was accepted.');
}

async function expectToWork(input) {
  const client = await createTestClient(register(input));
  expect(textOf(await client.callTool('search', { query: 'Dune', limit: 1 }))).toBe('Dune');
  await client.close();
}

test('a raw shape is refused with the line that mends it', async () => {
  expect(refusalOf(fields(z4))).toContain('`z.object({ query: ..., limit: ... })`');
  await expectToWork(z4.object(fields(z4)));
});

test.each([
  ['schema', z3.object(fields(z3))],
  ['raw shape', fields(z3)],
  ['schema from before Standard Schema', { _def: z3.object(fields(z3))._def }],
])('a zod 3 %s is refused with the import that mends it', async (_name, input) => {
  const [, specifier] = /`npm install zod@4`.*`import \{ z \} from '(.+?)'`/.exec(refusalOf(input));
  const { z } = await import(specifier);
  await expectToWork(z.object(fields(z)));
});

test("the guide's middleware passes on an app's 4xx errors, and masks the others", async () => {
  const mcp = new McpServer({ name: 'shop', logger: recordingLogger() });
  mcp.use(async (_ctx, next) => {
    try {
      return await next();
    } catch (error) {
      const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
      if (status >= 400 && status < 500) throw new ToolError(error.message);
      throw error;
    }
  });
  mcp.tool('fail', { input: z4.object({ statusCode: z4.int() }) }, (members) => {
    throw Object.assign(new Error('No such order.'), members);
  });
  const client = await createTestClient(mcp);
  expect(textOf(await client.callTool('fail', { statusCode: 404 }))).toBe('No such order.');
  expect(textOf(await client.callTool('fail', { statusCode: 500 }))).toMatch(/^Internal error/);
  await client.close();
});

test.each([
  ['a raw shape', [{ query: z4.string() }]],
  ['a description and a raw shape', ['Search.', { query: z4.string() }]],
  ['inputSchema', [{ inputSchema: z4.object({ query: z4.string() }) }]],
])('%s in the place of the options is refused with the line to write', (_name, given) => {
  const mcp = new McpServer({ name: 'Shop' });
  const line = '`{ description, input: z.object({ ... }) }`';
  expect(() => mcp.tool('search', ...given, () => '')).toThrow(line);
  expect(() => mcp.prompt('search', ...given, () => '')).toThrow(line);
});
