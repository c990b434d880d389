import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { memoryBackend } from 'mcp-mount';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { backendAt, BACKENDS, DATABASES } from '@mcp-mount/test-support/backends';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { stopClock } from '@mcp-mount/test-support/clock';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { cursorOf, lines, newServer, noteOf, pagesFrom, rows, textOf } from './support.js';

const SAMPLE = JSON.parse(readFileSync(new URL('stored-v1.json', import.meta.url), 'utf8'));

/** Starts a replica, and gives a way to connect to it as a user. */
async function replica(backend, options) {
  const server = newServer({ backend, secrets: SECRETS, ...options });
  const input = { type: 'object', properties: { count: { type: 'integer' } } };
  server.tool('log', { input }, ({ count }) => lines(count));
  server.tool('cards', { task: 'optional', output: { type: 'array' } }, () => rows(20));
  const site = await FASTIFY.start({ server, ...guarded() });
  const connect = async (subject) =>
    withTaskMethods(await site.connect({ headers: as({ subject }), capabilities: WITH_TASKS }));
  return Object.assign(connect, { logger: server.logger });
}

describe.each(BACKENDS)('pages $name', ({ start }) => {
  test('come from any replica, for a call and for a task, and open as version 1 stored them', async () => {
    const create = await start();
    const [here, there] = [await (await replica(create()))('ada'), await (await replica(create()))('ada')];
    const pages = await pagesFrom(here.call('log', { count: 100 }), there);
    expect([pages.length, pages.map(textOf).join('')]).toEqual([4, lines(100)]);

    const { result } = await here.ended(await here.start('cards'));
    const ofTask = (await pagesFrom(result, there)).map((page) => page.structuredContent);
    expect([ofTask.length, ofTask.flat()]).toEqual([3, rows(20)]);

    const { connection } = await connectBackend(create(), 'Cards');
    for (const [key, set] of Object.entries(SAMPLE.records))
      await connection.update(key, { set, ttlMs: 60_000 });
    const read = (cursor) => pagesFrom(there.call('read_more', { cursor }), there);
    expect((await read(SAMPLE.cursors.log)).map(textOf).join('')).toBe(lines(60).slice(198));
    expect((await read(SAMPLE.cursors.cards)).flatMap((page) => page.structuredContent)).toEqual(
      rows(20).slice(7),
    );
  });

  test("count towards their caller's quota, past which the model is told what is missing", async () => {
    const connect = await replica((await start())({ maxBytesPerCaller: 500_000 }), { maxChars: 10_000 });
    const [ada, bob] = [await connect('ada'), await connect('bob')];
    const results = [];
    for (let count = 0; count < 12; count++) results.push(await ada.call('log', { count: 6000 }));
    expect([cursorOf(results[0]), cursorOf(results.at(-1))]).toEqual([expect.any(String), undefined]);
    expect(results.at(-1).isError).toBeUndefined();
    expect(noteOf(results.at(-1))).toMatch(
      /1 to 10000 of 58890\. The other 48890 are missing.* Narrow your request/,
    );
    expect(connect.logger.lines.map(({ message }) => message).join()).toContain('Could not keep the rest');
    expect((await pagesFrom(results[0], ada)).map(textOf).join('')).toBe(lines(6000));
    expect(cursorOf(await bob.call('log', { count: 2000 }))).toEqual(expect.any(String));
  });
});

test.each(DATABASES)('a call gives its first page while $name is down', async ({ startDatabase }) => {
  const database = await startDatabase();
  const client = await (await replica(backendAt({ url: database.url })))('ada');
  await database.stop();
  const result = await client.call('log', { count: 100 });
  expect([result.content[0].text, noteOf(result)]).toEqual([
    lines(26),
    expect.stringContaining('are missing'),
  ]);
});

test("a task's pages last as long as its result", async () => {
  const client = await (await replica(memoryBackend()))('ada');
  const taskId = await client.start('cards');
  await client.ended(taskId);
  await stopClock()(59 * 60_000);
  expect(await pagesFrom((await client.get(taskId)).result, client)).toMatchObject([
    {},
    {},
    { structuredContent: rows(20).slice(14) },
  ]);
});
