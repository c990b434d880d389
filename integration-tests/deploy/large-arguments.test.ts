import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { textOf } from '@mcp-mount/test-support/messages';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';

const MAIN = fileURLToPath(new URL('large-arguments-main.js', import.meta.url));
/** The default of `maxValues`, less the values of the request around the rows. */
const ROOM = 50_000 - 30;

const EMPTY = Array(ROOM).fill({});
const filledWith = (text) =>
  Array(Math.floor(ROOM / 21)).fill(
    Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`f${n}`, text])),
  );

describe('on a heap of 256 MB, a message at the limit of values', () => {
  let client;
  beforeSuite(async () => {
    const child = spawn(process.execPath, ['--max-old-space-size=256', MAIN], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    whenFinished(() => void child.kill('SIGKILL'));
    const [url] = await once(child.stdout, 'data');
    client = new HttpWireClient(String(url).trim());
  });
  const answer = async (name, rows) => textOf(await client.call(name, { rows }));

  test.each(['zod', 'valibot', 'typebox', 'arktype', 'effect'])(
    'is served or refused by %s',
    async (name) => {
      expect(await answer(name, filledWith('a'))).toBe('2379 rows');
      expect(await answer(name, EMPTY)).toBe(`Invalid arguments for ${name}. rows[0].f0: is required`);
    },
  );

  describe.each(['zod', 'valibot', 'typebox'])('with %s', (library) => {
    test('is served with every field filled in by its default', async () => {
      expect(await answer(`${library}_defaults`, EMPTY)).toBe(`${ROOM} rows`);
    });

    test('is refused where every field fails a refinement', async () => {
      expect(await answer(`${library}_refined`, filledWith('a'))).toMatch(
        /^Invalid arguments.*rows\[\d+\]\.f0: /,
      );
    });
  });

  test('is served by a schema with uniqueItems', async () => {
    const rows = Array.from({ length: ROOM / 2 }, (_, n) => ({ n }));
    expect(await answer('unique', rows)).toBe(`${ROOM / 2} rows`);
  });

  test('is refused as the answer to a form', async () => {
    const inputResponses = { rows: { action: 'accept', content: { rows: Array(ROOM).fill(0) } } };
    const { result, error } = await client.request('tools/call', { name: 'form', inputResponses });
    expect(JSON.stringify(result ?? error)).toMatch(/rows\[0\]/);
  });

  test('cannot be passed by a body that is all values, or by a text that repair would decode', async () => {
    const rows = Array(1_300_000).fill({});
    await expect(client.call('zod_defaults', { rows })).rejects.toThrow(/50000 JSON values.*maxValues/);
    expect(await answer('zod_defaults', JSON.stringify(rows))).toMatch(
      /rows: expected array, received string$/,
    );
    const { error } = await client.request('prompts/get', {
      name: 'zod',
      arguments: { rows: JSON.stringify(rows) },
    });
    expect(error.code).toBe(-32602);
  });
});
