import { McpError } from 'mcp-mount';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY, TARGETS } from '@mcp-mount/test-support/hosts';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { createServer } from './server.js';
import { accept, answering } from './user.js';

const SERVER = new URL('server.ts', import.meta.url);
const [OLD, NEW] = ['an old secret of thirty-two bytes', 'a newer secret of thirty-two bytes'];

const refusal = (reason) => ({ code: -32602, message: expect.stringMatching(reason) });
const call = (client, name, params, options) => client.result('tools/call', { name, ...params }, options);
const trace = async (client) => JSON.parse(textOf(await client.call('trace')));
const connectWith = async (options) => (await FASTIFY.start({ server: createServer(options) })).connect();

function setClock(time) {
  vi.useFakeTimers({ toFake: ['Date'], now: time });
  onTestFinished(() => vi.useRealTimers());
}

describe.each(TARGETS.filter(({ era }) => era === MODERN))('rounds on $name', ({ connect }) => {
  let client;
  beforeSuite(async () => (client = await connect(SERVER)));

  test('a round carries its questions by key, and a sealed state', async () => {
    const requestedSchema = {
      type: 'object',
      properties: { word: { type: 'string', maxLength: 10 } },
      required: ['word'],
    };
    expect(await call(client, 'keyed')).toEqual({
      resultType: 'input_required',
      inputRequests: {
        first: { method: 'elicitation/create', params: { mode: 'form', message: 'A', requestedSchema } },
      },
      requestState: expect.stringMatching(/^v1\.[\w-]+$/),
      _meta: expect.any(Object),
    });
  });

  test("the state does not show a step's value", async () => {
    const { requestState } = await call(client, 'threeInARow');
    expect(await trace(client)).toContain('held');
    expect(Buffer.from(requestState.slice(3), 'base64url').includes('held')).toBe(false);
  });

  test.each(['one', 'keyed'])('an answer to %s without a state is matched by key', async (name) => {
    const { inputResponses } = answering(await call(client, name));
    expect(textOf(await call(client, name, { inputResponses }))).toBe('a');
  });

  test('a missing answer is asked for again, alone', async () => {
    const { requestState, inputResponses } = answering(await call(client, 'together'));
    const [missing, ...given] = Object.entries(inputResponses);
    const second = await call(client, 'together', {
      requestState,
      inputResponses: Object.fromEntries(given),
    });
    expect(Object.keys(second.inputRequests)).toEqual([missing[0]]);
    expect(textOf(await call(client, 'together', answering(second)))).toBe('["a","b","a"]');
    await trace(client);
  });

  test('an answer that was given cannot be replaced in a later round', async () => {
    const first = await call(client, 'sameTwice');
    const last = answering(await call(client, 'sameTwice', answering(first)));
    Object.assign(last.inputResponses, answering(first, () => accept('changed')).inputResponses);
    expect(textOf(await call(client, 'sameTwice', last))).toBe('["a","a"]');
  });

  test.each([
    ['one', { action: 'maybe' }, /"action" is "maybe"/],
    ['one', { action: 'accept', content: 'yes' }, /"content" must be an object/],
    ['one', 'yes', /must be an object/],
    ['sample', { role: 'assistant' }, /sampling\/createMessage is malformed: model/],
    ['roots', { roots: 'all' }, /roots\/list is malformed: roots/],
  ])('for %s, the answer %j is refused', async (name, answer, reason) => {
    const next = answering(await call(client, name), () => answer);
    await expect(call(client, name, next)).rejects.toMatchObject(refusal(reason));
  });

  test.each([
    [
      'a changed character',
      (state) => state.slice(0, 40) + (state[40] === 'A' ? 'B' : 'A') + state.slice(41),
    ],
    ['an added character', (state) => `${state}=`],
    ['a lost end', (state) => state.slice(0, -4)],
    ['another version', (state) => state.replace('v1', 'v2')],
    ['nothing left', () => ''],
  ])('a state with %s is refused', async (_change, alter) => {
    const next = answering(await call(client, 'one'));
    await expect(
      call(client, 'one', { ...next, requestState: alter(next.requestState) }),
    ).rejects.toMatchObject(refusal(/was altered/));
  });

  test.each([
    ['another tool', 'tools/call', { name: 'keyed', arguments: { n: 1 } }],
    ['other arguments', 'tools/call', { name: 'one', arguments: { n: 2 } }],
    ['a prompt of the same name', 'prompts/get', { name: 'one', arguments: { n: 1 } }],
    ['a resource', 'resources/read', { uri: 'ask://one' }],
  ])('a state moved to %s is refused', async (_target, method, params) => {
    const next = answering(await call(client, 'one', { arguments: { n: 1 } }));
    await expect(client.result(method, { ...params, ...next })).rejects.toMatchObject(
      refusal(/another request, or to other arguments/),
    );
  });

  test('the same arguments in another order are the same', async () => {
    const next = answering(await call(client, 'one', { arguments: { a: 1, b: 2 } }));
    expect(textOf(await call(client, 'one', { arguments: { b: 2, a: 1 }, ...next }))).toBe('a');
  });

  test('a first round sent again is a new call', async () => {
    await call(client, 'threeInARow');
    await call(client, 'threeInARow');
    expect(await trace(client)).toEqual(['run', 'held', 'run', 'held']);
  });
});

test('a state serves its caller alone', async () => {
  const identify = ({ headers }) => (headers['x-user'] ? { subject: headers['x-user'] } : null);
  const site = await FASTIFY.start({ server: createServer(), auth: { identify, allowAnonymous: true } });
  const client = await site.connect();
  const as = (user) => ({ headers: { 'x-user': user } });

  const next = answering(await call(client, 'one', {}, as('ann')));
  for (const other of ['bob', undefined]) {
    await expect(call(client, 'one', next, as(other))).rejects.toMatchObject(refusal(/another caller/));
  }
  expect(textOf(await call(client, 'one', next, as('ann')))).toBe('a');
});

test('a state expires after requestStateTtlMs', async () => {
  const client = await connectWith({ requestStateTtlMs: 60_000 });
  setClock(0);
  const next = answering(await call(client, 'one'));
  vi.setSystemTime(59_999);
  expect(textOf(await call(client, 'one', next))).toBe('a');
  vi.setSystemTime(60_000);
  await expect(call(client, 'one', next)).rejects.toMatchObject(refusal(/has expired/));
});

test('a state larger than any that the server gives is refused', async () => {
  const client = await (await FASTIFY.start({ server: createServer(), bodyLimit: 2 ** 23 })).connect();
  const requestState = `v1.${'A'.repeat(5_000_000)}`;
  await expect(call(client, 'one', { requestState })).rejects.toMatchObject(refusal(/is larger than/));
});

test('the first secret seals, and all open', async () => {
  const [before, during, after] = await Promise.all(
    [[OLD], [NEW, OLD], [NEW]].map((secrets) => connectWith({ secrets })),
  );
  const first = answering(await call(before, 'sameTwice'));
  await expect(call(after, 'sameTwice', first)).rejects.toMatchObject(
    refusal(/secret that this server does not have/),
  );
  const second = answering(await call(during, 'sameTwice', first));
  expect(textOf(await call(after, 'sameTwice', second))).toBe('["a","a"]');
});

test('a server of another name does not open it, even with the same secret', async () => {
  const next = answering(await call(await connectWith({ secrets: [OLD] }), 'one'));
  const other = await connectWith({ name: 'Other', secrets: [OLD] });
  await expect(call(other, 'one', next)).rejects.toMatchObject(refusal(/was altered/));
});

test('a later round sent again does not repeat a step that finished', async () => {
  const server = createServer();
  const charge = vi.fn(({ idempotencyKey }) => idempotencyKey);
  server.tool(
    'pay',
    {},
    async (_args, ctx) => (await ctx.readResource('ask://one'), ctx.step('charge', charge)),
  );
  const client = await (await FASTIFY.start({ server })).connect();
  const next = answering(await call(client, 'pay'));
  expect(await call(client, 'pay', next)).toEqual(await call(client, 'pay', next));
  expect(charge).toHaveBeenCalledOnce();
});

test('under replay the first answer counts, and a round that is sent again runs nothing', async () => {
  const client = await connectWith();
  const first = await call(client, 'checked');
  const declined = await call(
    client,
    'checked',
    answering(first, () => ({ action: 'decline' })),
  );
  expect(await call(client, 'checked', answering(first))).toEqual(declined);
  expect([textOf(declined), await trace(client)]).toEqual(['decline', ['decline']]);

  setClock(Date.now() + 61_000);
  await expect(call(client, 'checked', answering(first))).rejects.toMatchObject(refusal(/answered before/));
});

test('under replay a malformed answer does not count, and a round that has failed does not run again', async () => {
  let runs = 0;
  const server = createServer().tool('fails', { replay: true }, async (_args, ctx) => {
    await ctx.elicit('Sure?', { type: 'object', properties: {} });
    runs++;
    throw new McpError(-32000, 'Sold out.');
  });
  const client = await (await FASTIFY.start({ server })).connect();
  const first = await call(client, 'fails');
  const answer = (action) =>
    call(
      client,
      'fails',
      answering(first, () => ({ action })),
    );

  await expect(answer('maybe')).rejects.toMatchObject(refusal(/malformed/));
  await expect(answer('accept')).rejects.toMatchObject({ message: 'Sold out.' });
  await expect(answer('accept')).rejects.toMatchObject(refusal(/answered before/));
  expect(runs).toBe(1);
});

test('a result that came of answers is never cached', async () => {
  const server = createServer();
  const read = async (_variables, ctx) => (await ctx.readResource('ask://one'))[0].content;
  server.resource('ask://shared', { cache: { ttlMs: 60_000, scope: 'public' } }, read);
  const client = await (await FASTIFY.start({ server })).connect();
  const first = await client.result('resources/read', { uri: 'ask://shared' });
  expect(first).not.toHaveProperty('ttlMs');
  const last = await client.result('resources/read', { uri: 'ask://shared', ...answering(first) });
  expect(last).toMatchObject({ ttlMs: 0, cacheScope: 'private' });
});

// Clients hold such states through a deploy. Never replace this sample: add one for a new format.
test('a state of format v1 goes on by replay, with its step, its answer and its open question', async () => {
  const requestState =
    'v1.mcC8aPU3Ltvr6HNIDmTGADeXHqPRB-dc5lsICGZrsbPfWecLjUOw-Wk29_RsItFEdmyIrT97JkkDuTJQyUedEf7TinoBgSvpiZjlgRIV1tWSJ9bqyQkfeyrBwWC1-Hgf-blu0tyIy5BBVcz_ZHiA_mHsEbRB_b0TqlMMeS_FGJ3oWTUiLxyMsztirpIXqD5PsrmICZpMxlmcRERdlU3Qr1ktpTxpZytXVf905KHmvYjXE7z34MMoKJHIrNUKy6YDcF_cwhHHkH8FoyqoclEfY6kZDtYdBLGMPHQONORqEQ0eP1FIPZF_ZdWPvOftLeSNTzUmaizf4KvgK6I_CyRaso1pGZU-bKECc3VUn4M0Fo3QVBb5n_wEzkBJ9w54MktHqVrU-_Bh4TLG5TXOGEp-O0cWeM4LYUTOtiwWETR3USDeQhmUO1LR_RlinNH__i_42X4EDqHjSdIbW-xlLvPwQrTgJKCxJYWfwoos8p4p2DxDP8jEeO8M_hJdXUvsYGfWkIXI5aaiRByZtMIGrt_lGT9RlZdBGVp59aw';
  const inputResponses = { 'zIcokexY0_-HCVFK0bB7g9-1': accept('b') };
  setClock(new Date('2026-12-01T00:30:00Z'));
  const auth = { identify: () => ({ subject: 'ann', clientId: 'app' }) };
  const client = await (
    await FASTIFY.start({ server: createServer({ secrets: [OLD], replay: false }), auth })
  ).connect();

  const third = await call(client, 'threeInARow', { arguments: { n: 1 }, requestState, inputResponses });
  expect(textOf(await call(client, 'threeInARow', { arguments: { n: 1 }, ...answering(third) }))).toBe(
    '["held","a","b","c"]',
  );
  expect(await trace(client)).toEqual(['run', 'run']);
});
