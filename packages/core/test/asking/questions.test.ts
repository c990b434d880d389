import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { OFFICIAL_ERA_TARGETS } from '@mcp-mount/test-support/official-client';
import { accept, converse, WAYS } from './user.js';

const SERVER = new URL('server.ts', import.meta.url);

describe.each(OFFICIAL_ERA_TARGETS)('asking on $name', ({ connect }) => {
  let client;
  beforeSuite(async () => (client = await connect(SERVER, { serverOptions: { maxRounds: 4 } })));

  describe.each(Object.keys(WAYS))('in %s', (way) => {
    const run = (name, answer) => converse(client, name, { way, answer });

    test('three questions in a row are each asked once, and a step before them runs once', async () => {
      expect(await run('threeInARow')).toMatchObject({
        text: '["held","a","b","c"]',
        asked: ['A', 'B', 'C'],
        trace: ['run', 'held', 'run', 'run', 'run'],
      });
    });

    test('questions started together travel in one round', async () => {
      expect(await run('together')).toMatchObject({
        text: '["a","b","a"]',
        asked: ['A', 'B', 'A'],
        trace: ['run', 'run'],
      });
    });

    test('a catch cannot swallow a question or start a step, and finally runs', async () => {
      expect(await run('swallows')).toMatchObject({
        text: 'a',
        asked: ['A'],
        trace: ['caught true', 'finally', 'finally'],
      });
    });

    test('an answer does not count for a changed message', async () => {
      expect(await run('priceRises', (_params, index) => accept(['yes', 'no'][index]))).toMatchObject({
        text: 'no for 90',
        asked: ['Pay 10?', 'Pay 90?'],
      });
    });

    test('an answer that fails its schema is asked for again, with the reason', async () => {
      const answers = [accept('far too long a word'), { action: 'accept' }, accept('fine')];
      const { text, trace, asked } = await run('checked', (_params, index) => answers[index]);
      expect([text, trace]).toEqual(['fine', ['fine']]);
      expect(asked).toEqual([
        'A',
        ...Array(2).fill(expect.stringMatching(/^A\n\nThe last answer was not accepted\. word: [^\n]+$/)),
      ]);
    });

    test('a handler that never stops asking ends at maxRounds', async () => {
      const { error, asked } = await run('restless');
      expect(asked).toHaveLength(4);
      expect(error).toMatchObject({
        code: -32603,
        message: expect.stringMatching(/4 rounds \(maxRounds\).*random value.*ctx\.step/),
      });
    });
  });

  test.each(['decline', 'cancel'])('the handler sees a %s', async (action) => {
    expect((await converse(client, 'one', { answer: () => ({ action }) })).text).toBe(action);
  });

  test('the same question twice gets two answers', async () => {
    const { text } = await converse(client, 'sameTwice', { answer: (_params, index) => accept(`n${index}`) });
    expect(text).toBe('["n0","n1"]');
  });

  test('an answer does not count for a changed schema', async () => {
    const answer = ({ requestedSchema }) => accept(requestedSchema.properties.word.description);
    expect(await converse(client, 'schemaChanges', { answer })).toMatchObject({
      text: 'new',
      asked: ['A', 'A'],
    });
  });

  test('branches that each wait for a step still ask in one round', async () => {
    expect(await converse(client, 'togetherAfterSteps')).toMatchObject({
      text: '["a","b","c"]',
      trace: ['run', 'A', 'B', 'C', 'run'],
    });
  });

  test('a branch that asks after its round has ended is asked once, in a later round', async () => {
    expect(await converse(client, 'straggler')).toMatchObject({ text: '["a","b"]', asked: ['A', 'B'] });
  });

  test.each(['rethrows', 'fallsBack', 'retries'])(
    'a catch that %s changes nothing for the user',
    async (name) => {
      expect(await converse(client, name)).toMatchObject({ text: 'a', asked: ['A'] });
    },
  );

  test('code that swallows the end of a round and waits for a step asks nothing in vain', async () => {
    expect(await converse(client, 'settles')).toMatchObject({ text: '["a","ba"]', asked: ['A', 'Ba'] });
  });

  test('a handler may change its arguments, and each round gets them fresh', async () => {
    expect((await converse(client, 'changesArguments', { args: { list: ['one'] } })).text).toBe('a one,more');
  });

  describe('a step', () => {
    test('gives its value through JSON, on the first run too, and a new copy each time', async () => {
      const seen = ['string', ['at'], 'undefined', 'object', 'string'];
      expect((await converse(client, 'stepValues')).trace).toEqual([seen, seen]);
    });

    test('that throws runs again, in this round or the next, with the same idempotency key', async () => {
      const { text, trace } = await converse(client, 'stepFails');
      expect(text).toBe('["a","b","charged"]');
      expect(trace).toEqual([expect.stringMatching(/^[\w-]{22}$/), trace[0], trace[0]]);
    });

    test('has another idempotency key than any other step or call', async () => {
      const keys = async () => JSON.parse((await converse(client, 'stepKeys')).text);
      expect(new Set([...(await keys()), ...(await keys())]).size).toBe(4);
    });

    test('that is under way when a question is asked finishes, and is recorded', async () => {
      expect(await converse(client, 'stepBesideQuestion')).toMatchObject({
        text: '["slow","a"]',
        trace: ['slow'],
      });
    });

    test('may hold another', async () => {
      expect(await converse(client, 'nestedSteps')).toMatchObject({
        text: '["inner","a"]',
        trace: ['inner'],
      });
    });
  });

  test.each([
    ['duplicateStep', /^Duplicate step key "a"/],
    ['duplicateQuestion', /^Duplicate question key "k"/],
    ['askInStep', /^A question was asked inside ctx\.step/],
    ['stepNotJson', /^The value of step "a" is not JSON/],
    ['stepTooLarge', /exceed the limit of 1048576 characters/],
    ['nestedForm', /the field "address", which a form cannot show/],
    ['noMessage', /^ctx\.elicit takes the message for the user first/],
    ['relativeUrl', /^ctx\.elicitUrl needs an absolute URL/],
  ])('the mistake %s is named in the reply', async (name, message) => {
    const { text, error } = await converse(client, name);
    expect(text ?? error.message).toMatch(message);
  });

  test('elicitUrl gives the action alone', async () => {
    const { text, questions } = await converse(client, 'visit', { answer: () => ({ action: 'accept' }) });
    expect(text).toBe('{"action":"accept"}');
    expect(questions).toMatchObject([{ mode: 'url', message: 'Pay here', url: 'https://shop.example/pay' }]);
  });

  test("createMessage gives what the client's model said", async () => {
    const reply = { role: 'assistant', model: 'm', stopReason: 'endTurn' };
    client.setRequestHandler('sampling/createMessage', ({ params }) => ({
      ...reply,
      content: params.messages[0].content,
    }));
    expect(JSON.parse((await converse(client, 'sample')).text)).toEqual({
      ...reply,
      content: { type: 'text', text: 'A haiku' },
    });
  });

  test('a round of large questions is asked whole', async () => {
    const content = { type: 'text', text: '' };
    client.setRequestHandler('sampling/createMessage', ({ params }) => ({
      role: 'assistant',
      content,
      model: params.systemPrompt[0],
    }));
    expect(await converse(client, 'sampleLarge')).toMatchObject({ text: '["a","b","c","d"]' });
  });

  test('listRoots gives the roots', async () => {
    const roots = [{ uri: 'file:///books', name: 'Books' }];
    client.setRequestHandler('roots/list', () => ({ roots }));
    expect(JSON.parse((await converse(client, 'roots')).text)).toEqual({ roots });
  });
});
