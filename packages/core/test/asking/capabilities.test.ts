import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY, ERA_TARGETS } from '@mcp-mount/test-support/hosts';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { createServer } from './server.js';

const SERVER = new URL('server.ts', import.meta.url);
const refusal = (requiredCapabilities) => ({ code: -32021, data: { requiredCapabilities } });

describe.each(ERA_TARGETS)('a client without capabilities on $name', ({ connect }) => {
  let client;
  beforeSuite(async () => (client = await connect(SERVER, { capabilities: {} })));

  test.each([
    ['one', { elicitation: { form: {} } }],
    ['visit', { elicitation: { url: {} } }],
    ['sample', { sampling: {} }],
    ['roots', { roots: {} }],
  ])('is not asked by %s', async (name, required) => {
    await expect(client.call(name)).rejects.toMatchObject(refusal(required));
  });

  test('is served by a handler that catches the error', async () => {
    expect(textOf(await client.call('orCode'))).toBe('caught -32021');
  });

  test('is refused by requires before the handler starts', async () => {
    await expect(client.call('needsForms')).rejects.toMatchObject(refusal({ elicitation: {} }));
    expect(textOf(await client.call('trace'))).toBe('[]');
  });
});

describe.each(ERAS)('a client with some capabilities in %s', (era) => {
  const connect = async (capabilities) =>
    (await FASTIFY.start({ server: createServer() })).connect({ era, capabilities });

  test.each([
    [{ elicitation: {} }, 'visit', { elicitation: { url: {} } }],
    [{ elicitation: { url: {} } }, 'one', { elicitation: { form: {} } }],
    [{ sampling: {} }, 'sampleWithTools', { sampling: { tools: {} } }],
  ])('%j is not enough for %s', async (capabilities, name, required) => {
    await expect((await connect(capabilities)).call(name)).rejects.toMatchObject(refusal(required));
  });

  test('an elicitation that names no mode means forms', async () => {
    const client = await connect({ elicitation: {} });
    expect(textOf(await client.call('needsForms'))).toBe('started');
    const first = await client.send('tools/call', { name: 'one' }).inbox.take();
    expect(JSON.stringify(first)).toContain('"method":"elicitation/create"');
  });
});
