import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { BACKENDS } from '@mcp-mount/test-support/backends';
import { gate } from '@mcp-mount/test-support/task-sites';

const MINUTE_MS = 60_000;
const NO_ROOM = { kind: 'unavailable', bound: expect.any(String) };
const AWKWARD = ['__proto__', 'constructor', '007', 'a b\r\nFLUSHALL\r\n', "{tag}*%_'\\", '\0', '📚\u2028'];

const byText = (a, b) => a.localeCompare(b);
const fieldsOf = async (store, key) => Object.fromEntries(await store.read(key));

describe.each(BACKENDS)('the backend $name', ({ start, isShared }) => {
  /** Two replicas, and a way to connect more. */
  async function replicas(options) {
    const create = await start();
    const connect = (serverName, own) => connectBackend(create({ ...options, ...own }), serverName);
    return [await connect(), await connect(), connect];
  }

  async function stores(options) {
    const [a, b] = await replicas(options);
    return [a.connection, b.connection];
  }

  describe('has a store that', () => {
    test('shares the fields of a record, and removes some or all', async () => {
      const [a, b] = await stores();
      expect([await b.read('record'), await b.get('record', 'one')]).toEqual([new Map(), undefined]);
      await a.update('record', { set: { one: 'old', two: '' }, ttlMs: MINUTE_MS, owner: 'ada' });
      await b.update('record', { set: { one: '1', three: '3', absent: null } });
      expect(await fieldsOf(a, 'record')).toEqual({ one: '1', two: '', three: '3' });
      await b.update('record', { set: { one: null } });
      expect([await a.get('record', 'one'), await a.get('record', 'two')]).toEqual([undefined, '']);
      await b.update('record', { set: { two: '2', four: '4' }, clear: true });
      expect(await fieldsOf(a, 'record')).toEqual({ two: '2', four: '4' });
      await b.update('record', { set: {}, clear: true });
      expect(await a.read('record')).toEqual(new Map());
    });

    test('keeps any text as it is, and a value of 16 MB', async () => {
      const [a, b] = await stores();
      for (const text of AWKWARD) {
        await a.update(`key ${text}`, { set: { [text]: text }, ttlMs: MINUTE_MS, owner: text });
        expect(await b.update(`key ${text}`, { when: { [text]: text }, set: {} })).toBe(true);
        expect([...(await b.read(`key ${text}`))]).toEqual([[text, text]]);
      }
      const [longName, large] = [crypto.getRandomValues(new Uint32Array(800)).join(), 'é'.repeat(8_000_000)];
      await a.update('large', { set: { [longName]: large } });
      expect((await b.get('large', longName)) === large).toBe(true);
    });

    test('writes nothing unless every condition holds', async () => {
      const [a] = await stores();
      expect(await a.update('record', { when: { one: '' }, set: { one: '1' } })).toBe(false);
      await a.update('record', { set: { one: '1', empty: '' } });
      for (const when of [{ one: '2' }, { one: null }, { empty: null }, { one: '1', absent: '' }]) {
        expect(await a.update('record', { when, set: { two: '2' }, clear: true, ttlMs: 1 })).toBe(false);
      }
      const when = { one: '1', empty: '', absent: null };
      expect(await a.update('record', { when, set: { one: null, two: '2' } })).toBe(true);
      expect(await fieldsOf(a, 'record')).toEqual({ empty: '', two: '2' });
    });

    test('lets one of many racing updates win, on a new record and on one that exists', async () => {
      const both = await stores();
      for (const before of [null, 'second round']) {
        await both[0].update('race', { set: { winner: before } });
        const race = (_, n) =>
          both[n % 2].update('race', { when: { winner: before }, set: { winner: `${n}` } });
        const wins = await Promise.all(Array.from({ length: 20 }, race));
        expect(wins.flatMap((won, n) => (won ? [`${n}`] : []))).toEqual([
          await both[0].get('race', 'winner'),
        ]);
      }
    });

    test('holds a record to maxFields under racing writes, and still changes the fields that it has', async () => {
      const both = await stores();
      const add = (n) =>
        both[n % 2].update('set', { set: { [n]: '' }, maxFields: 5, ttlMs: MINUTE_MS, owner: 'ada' });
      const added = await Promise.all(Array.from({ length: 20 }, (_, n) => add(n)));
      expect(added.filter(Boolean)).toHaveLength(5);
      expect(await add(added.indexOf(true))).toBe(true);
      expect((await both[0].read('set')).size).toBe(5);
    });

    test('forgets a whole record at the last expiry that was set', async () => {
      const [a] = await stores();
      await a.update('lasting', { set: { field: 'value' } });
      await a.update('extended', { set: { field: 'value' }, ttlMs: 1500 });
      await a.update('extended', { set: {}, ttlMs: MINUTE_MS });
      await a.update('brief', { set: { first: 'value' }, ttlMs: MINUTE_MS });
      await a.update('brief', { set: { second: 'value' }, ttlMs: 1500 });
      await a.update('brief', { set: { third: 'value' } });
      await expect.poll(() => a.read('brief')).toEqual(new Map());
      expect([(await a.read('lasting')).size, (await a.read('extended')).size]).toEqual([1, 1]);
      expect(await a.update('brief', { when: { first: null }, set: { fourth: 'value' } })).toBe(true);
      expect(await fieldsOf(a, 'brief')).toEqual({ fourth: 'value' });
    });

    test('counts each increment once, in a window that begins with the first', async () => {
      const both = await stores();
      const counters = await Promise.all(
        Array.from({ length: 50 }, (_, n) => both[n % 2].increment('n', MINUTE_MS)),
      );
      expect(counters.map(({ count }) => count).sort((a, b) => a - b)).toEqual(counters.map((_, n) => n + 1));
      expect((await both[0].increment('n', 10 * MINUTE_MS)).expiresInMs).toSatisfy(
        (ms) => ms > 0 && ms <= MINUTE_MS,
      );
      await both[0].increment('brief', 100);
      await expect.poll(async () => (await both[1].increment('brief', 100)).count).toBe(1);
    });
  });

  describe('has a quota for each caller that', () => {
    const QUOTA = { maxBytesPerCaller: 1_000_000 };
    const write = (store, key, owner, ttlMs = MINUTE_MS) =>
      store.update(key, { set: { value: 'x'.repeat(10_000) }, ttlMs, owner, keep: true });

    /** Writes records until one is refused, and gives their keys. */
    async function fill(store, ttlMs) {
      for (const keys = []; keys.length < 100;) {
        const key = crypto.randomUUID();
        const refusal = await write(store, key, 'ada', ttlMs).catch((error) => error);
        if (refusal === true) keys.push(key);
        else return (expect(refusal).toMatchObject(NO_ROOM), keys);
      }
      throw new Error('Nothing was refused.');
    }

    test('holds in a burst on two replicas, and leaves room for others', async () => {
      const both = await stores(QUOTA);
      const burst = await Promise.allSettled(
        Array.from({ length: 300 }, (_, n) => write(both[n % 2], `${n}`, 'ada')),
      );
      const stored = await Promise.all(burst.map(async (_, n) => (await both[0].read(`${n}`)).size));
      expect(stored).toEqual(burst.map(({ status }) => Number(status === 'fulfilled')));
      expect(stored.filter(Boolean).length).toSatisfy((count) => count >= 30 && count <= 100);
      expect(await write(both[1], 'small', 'bob')).toBe(true);
    });

    test('lets a full caller overwrite and remove, and the server add to its records', async () => {
      const [a, b] = await stores(QUOTA);
      const keys = await fill(a);
      expect(await write(a, keys[0], 'ada')).toBe(true);
      expect(await a.update(keys[0], { set: { note: 'failed' } })).toBe(true);
      await expect(
        a.update(keys[0], { set: { more: 'x'.repeat(500_000) }, owner: 'ada' }),
      ).rejects.toMatchObject(NO_ROOM);

      for (const key of keys) await b.update(key, { set: {}, clear: true });
      expect(await fill(a)).toHaveLength(keys.length);
    });

    test('is freed by expiry, also one that was set later', async () => {
      const [a] = await stores(QUOTA);
      const keys = await fill(a);
      for (const key of keys) await a.update(key, { set: {}, ttlMs: 50 });
      const large = { set: { value: 'x'.repeat(300_000) }, ttlMs: MINUTE_MS, owner: 'ada' };
      await expect.poll(() => a.update('large', large).catch(() => false)).toBe(true);
    });
  });

  describe('has a bus that', () => {
    test('has delivered each message once and in one order when it has caught up, to the sender too', async () => {
      const [a, b] = await replicas();
      const sent = [
        ...AWKWARD,
        '📚'.repeat(300_000),
        'twice',
        'twice',
        ...Array.from({ length: 300 }, (_, n) => `${n}`),
      ];
      const fromB = Array.from({ length: 100 }, (_, n) => `b ${n}`);
      await Promise.all([
        ...sent.map((message) => a.connection.publish(message)),
        ...fromB.map((message) => b.connection.publish(message)),
      ]);
      await Promise.all([a.connection.caughtUp(), b.connection.caughtUp()]);
      expect(b.messages).toEqual(a.messages);
      expect(a.messages.filter((message) => !fromB.includes(message))).toEqual(sent);
      expect(a.messages.filter((message) => fromB.includes(message))).toEqual(fromB);
    });

    test('tells a closed connection nothing, whose records stay', async () => {
      const [a, b] = await replicas();
      await a.connection.update('record', { set: { field: 'value' } });
      await a.connection.close();
      await b.connection.publish('late');
      await b.connection.caughtUp();
      expect([a.messages, b.messages]).toEqual([[], ['late']]);
      expect(await b.connection.get('record', 'field')).toBe('value');
    });
  });

  describe('has a queue that', () => {
    const job = (id, owner) => ({ id, data: { id }, owner });

    async function queues(options) {
      return Promise.all((await stores(options)).map((connection) => connection.openQueue('jobs')));
    }

    /** Gives the ids that the worker has been given. */
    function work(queue, concurrency, handle = () => 'done') {
      const ids = [];
      const worker = queue.work(async (data) => (ids.push(data.id), handle(data)), concurrency);
      onTestFinished(() => worker.close());
      return { ids, worker };
    }

    test('gives jobs in order, each id once, outside the context of whoever added them', async () => {
      const [a, b] = await queues();
      const context = new AsyncLocalStorage();
      const seen = [];
      for (const id of ['a', 'b', 'a', 'c', 'd']) await a.add(job(id));
      await a.remove(job('c'));
      const { ids } = context.run('worker', () =>
        work(b, 1, (data) => (seen.push([context.getStore(), data]), 'done')),
      );
      await context.run('caller', () => a.add({ id: 'e', data: { id: 'e', text: AWKWARD } }));
      await expect.poll(() => ids).toEqual(['a', 'b', 'd', 'e']);
      expect(seen.at(-1)).toEqual([undefined, { id: 'e', text: AWKWARD }]);
    });

    test('gives each job to one of its workers, which keep to their concurrency', async () => {
      const [a, b] = await queues();
      const finish = gate();
      const workers = [a, b].map((queue) => work(queue, 3, () => finish.then(() => 'done')));
      const all = Array.from({ length: 40 }, (_, n) => `job-${n}`);
      for (const id of all) await a.add(job(id));
      await expect.poll(() => workers.map(({ ids }) => ids.length)).toEqual([3, 3]);
      await a.add(job(workers[0].ids[0]));
      expect(await a.count()).toEqual({ total: 34, own: undefined });
      finish.open();
      await expect.poll(() => workers.flatMap(({ ids }) => ids).sort(byText)).toEqual(all.sort(byText));
    });

    test('counts for an owner the jobs that wait for their first run', async () => {
      const [a, b] = await queues();
      for (const each of [job('a', 'ada'), job('b', 'ada'), job('c', 'ada'), job('d', ''), job('e')])
        await a.add(each);
      await b.remove(job('c', 'ada'));
      expect([await b.count('ada'), await b.count(''), await b.count('bob')]).toEqual(
        [2, 1, 0].map((own) => ({ total: 4, own })),
      );
      work(b, 5, ({ id }) => (id === 'a' ? { retryInMs: MINUTE_MS } : 'done'));
      await expect.poll(() => a.count('ada')).toEqual({ total: 1, own: 0 });
    });

    test('gives a job out again: after its delay, or first of all', async () => {
      const [a] = await queues();
      for (const id of ['later', 'again', 'last']) await a.add(job(id));
      const retries = new Map([
        ['later', { retryInMs: 1000 }],
        ['again', { retryInMs: 0 }],
      ]);
      const { ids } = work(a, 1, ({ id }) => [retries.get(id) ?? 'done', retries.delete(id)][0]);
      await expect.poll(() => ids).toEqual(['later', 'again', 'again', 'last', 'later']);
      await expect.poll(() => a.add(job('last')).then(() => ids.length)).toBeGreaterThan(5);
    });

    test('leaves to others what a paused worker hands back, and all later jobs', async () => {
      const [a, b] = await queues();
      const handBack = gate();
      const leaving = work(a, 2, () => handBack.then(() => ({ retryInMs: 0 })));
      await a.add(job('first'));
      await expect.poll(() => leaving.ids).toEqual(['first']);
      leaving.worker.pause();
      await a.add(job('second'));
      handBack.open();
      await leaving.worker.close();
      const staying = work(b, 1);
      await expect.poll(() => staying.ids.toSorted(byText)).toEqual(['first', 'second']);
      expect(leaving.ids).toEqual(['first']);
    });

    test.runIf(isShared)('gives out again the job of a worker that has gone, and no live one', async () => {
      const [a, b, connect] = await replicas({ lockMs: 2000 });
      const finish = gate();
      const [gone, live] = await Promise.all(
        [a, b].map(async ({ connection }) =>
          work(await connection.openQueue('jobs'), 1, () => finish.then(() => 'done')),
        ),
      );
      onTestFinished(finish.open);
      const front = await (await connect(undefined, { worker: false })).connection.openQueue('jobs');
      expect(front.work(async () => 'done', 1)).toBeUndefined();
      for (const id of ['one', 'two']) await front.add(job(id));
      await expect.poll(() => [gone.ids.length, live.ids.length]).toEqual([1, 1]);

      const third = work(await (await connect()).connection.openQueue('jobs'), 2);
      await a.connection.close();
      await expect.poll(() => third.ids).toEqual(gone.ids);
    });
  });

  test('shares nothing between server names, or between queues', async () => {
    const [{ connection: shop }, , connect] = await replicas();
    const other = await connect('Other');
    await shop.update('record', { set: { field: 'value' } });
    await shop.publish('hello');
    await (await shop.openQueue('jobs')).add({ id: 'a', data: {} });
    await other.connection.caughtUp();
    expect([await other.connection.read('record'), other.messages]).toEqual([new Map(), []]);
    for (const queue of [await other.connection.openQueue('jobs'), await shop.openQueue('webhooks')]) {
      expect((await queue.count()).total).toBe(0);
    }
  });
});
