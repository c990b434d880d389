import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { textOf } from '@mcp-mount/test-support/messages';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';

const MAIN = fileURLToPath(new URL('large-arguments-main.js', import.meta.url));
const ROOM = 4 * 1024 * 1024 - 1024;

/** As many copies of the item as the default `bodyLimit` has room for. */
const filledWith = (item, room = ROOM) =>
  Array(Math.floor(room / (JSON.stringify(item).length + 1))).fill(item);

describe('on a heap of 256 MB, a body at the limit', { timeout: 120_000 }, () => {
  let client;
  beforeSuite(async () => {
    const child = spawn(process.execPath, ['--max-old-space-size=256', MAIN], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    whenFinished(() => void child.kill('SIGKILL'));
    const [url] = await once(child.stdout, 'data');
    client = new HttpWireClient(String(url).trim());
  });

  test.each([
    ['zod', {}, /lines\[0\]\.sku: expected string/],
    ['zod_refined', 0, /lines\[0\]/],
    ['zod_defaults', {}, /defaults filled in.*Send fewer items/],
    ['valibot', {}, /lines\[\d+\]\.sku/],
    ['arktype', {}, /lines\[\d+\]\.sku/],
    ['plain_contains', 0, /must contain/],
  ])('is refused by %s', async (name, item, problem) => {
    expect(textOf(await client.call(name, { lines: filledWith(item) }))).toMatch(problem);
  });

  test.each([
    ['zod_optional', {}],
    ['zod_recursive', {}],
    ['zod_any', [[[[[[[[]]]]]]]]],
    ['valibot_optional', {}],
    ['zod_async', 1234],
    ['valibot_union', 1],
    ['plain_defaults', {}],
  ])('is served by %s', async (name, item) => {
    const lines = filledWith(item);
    expect(textOf(await client.call(name, { lines }))).toBe(`${lines.length} lines`);
  });

  // Comparing every pair of these would take hours.
  test('is served by a schema with uniqueItems', async () => {
    const lines = Array.from({ length: 300_000 }, (_, n) => ({ n }));
    expect(textOf(await client.call('plain_unique', { lines }))).toBe('300000 lines');
  });

  test('is served by a recursive schema with uniqueItems', async () => {
    let lines = Array.from({ length: 500_000 }, (_, n) => n);
    for (let depth = 0; depth < 120; depth++) lines = [lines, 0];
    expect(textOf(await client.call('plain_unique_tree', { lines }))).toBe('2 lines');
  });

  test('is refused as one text that a transform splits into wrong values', async () => {
    expect(textOf(await client.call('zod_split', { lines: 'a,'.repeat(ROOM / 2) }))).toMatch(/lines\[0\]/);
  });

  test.each([ROOM, 300_000])(
    'is refused by a prompt as a text of %i characters that repair would decode',
    async (room) => {
      const { error } = await client.request('prompts/get', {
        name: 'zod',
        arguments: { lines: JSON.stringify(filledWith({}, room)) },
      });
      expect(error.code).toBe(-32602);
    },
  );

  test('is an error of the tool that returns it against its output schema', async () => {
    expect(textOf(await client.call('echo', { lines: filledWith({}) }))).toMatch(/^Internal error/);
  });

  test('is served by a tool that asks a question', async () => {
    expect((await client.call('confirm', { lines: filledWith({}) })).resultType).toBe('input_required');
  });

  test('is refused as the answer to a form', async () => {
    const inputResponses = { lines: { action: 'accept', content: { lines: filledWith(0) } } };
    const { result, error } = await client.request('tools/call', { name: 'form', inputResponses });
    expect(JSON.stringify(result ?? error)).toMatch(/lines\[0\]/);
  });
});
