import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { memoryBackend } from '../../packages/core/dist/internal.js';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { connectBackend } from '@mcp-mount/test-support/backend';

const BACKENDS = [
  { name: 'in memory', create: async () => memoryBackend() },
  { name: 'on Redis', create: async () => redisBackend({ url: (await startRedis()).url }), needsRedis: true },
].filter(({ needsRedis }) => !needsRedis || programPath('redis-server'));

describe.each(BACKENDS)('the backend $name', ({ create }) => {
  async function twoConnections() {
    const backend = await create();
    return [await connectBackend(backend), await connectBackend(backend), backend];
  }

  test('shares the fields of a record, and removes one or all', async () => {
    const [{ connection: a }, { connection: b }] = await twoConnections();
    expect(await b.read('record')).toEqual(new Map());
    await a.write('record', 'one', 'old');
    await a.write('record', 'one', '1');
    await b.write('record', 'two', '');
    expect(Object.fromEntries(await b.read('record'))).toEqual({ one: '1', two: '' });
    await b.remove('record', 'one');
    expect(Object.fromEntries(await a.read('record'))).toEqual({ two: '' });
    await b.remove('record');
    await b.remove('record', 'absent');
    expect(await a.read('record')).toEqual(new Map());
  });

  test('keeps any text as it is', async () => {
    const [{ connection }] = await twoConnections();
    const texts = ['', '__proto__', 'constructor', '007', 'a b\r\nFLUSHALL\r\n', '{tag}*', '\0', '📚\u2028'];
    for (const text of texts) await connection.write(`key ${text}`, text, text, 60_000);
    for (const text of texts) expect([...(await connection.read(`key ${text}`))]).toEqual([[text, text]]);
  });

  test('gives all who claim a field the same winner', async () => {
    const [{ connection: a }, { connection: b }] = await twoConnections();
    const claims = Array.from({ length: 20 }, (_, n) => (n % 2 ? a : b).claim('race', 'winner', String(n)));
    const winners = new Set(await Promise.all(claims));
    expect([...winners]).toEqual([(await a.read('race')).get('winner')]);
  });

  test('forgets a whole record at the expiry of its last write', async () => {
    const [{ connection }] = await twoConnections();
    await connection.write('lasting', 'field', 'value');
    await connection.write('written', 'first', 'value', 600_000);
    await connection.write('written', 'second', 'value', 20);
    await connection.claim('claimed', 'field', 'value', 20);
    await expect.poll(() => connection.read('written')).toEqual(new Map());
    await expect.poll(() => connection.read('claimed')).toEqual(new Map());
    expect((await connection.read('lasting')).size).toBe(1);
  });

  test('has delivered each message once and in order when it has caught up, to the sender too', async () => {
    const [a, b] = await twoConnections();
    const sent = Array.from({ length: 500 }, (_, n) => `message ${n}\n📚`);
    await Promise.all(sent.map((message) => a.connection.publish(message)));
    await Promise.all([a.connection.caughtUp(), b.connection.caughtUp()]);
    expect([a.messages, b.messages]).toEqual([sent, sent]);
  });

  test('says how many connections a message goes to', async () => {
    const [a, b] = await twoConnections();
    expect(await a.connection.publish('to both')).toBe(2);
    await b.connection.close();
    await expect.poll(() => a.connection.publish('to itself')).toBe(1);
  });

  test('tells a closed connection nothing, and keeps its records', async () => {
    const [a, b, backend] = await twoConnections();
    await a.connection.write('record', 'field', 'value');
    await a.connection.close();
    await b.connection.publish('late');
    await b.connection.caughtUp();
    expect([a.messages, b.messages]).toEqual([[], ['late']]);
    const { connection } = await connectBackend(backend);
    expect((await connection.read('record')).get('field')).toBe('value');
  });
});
