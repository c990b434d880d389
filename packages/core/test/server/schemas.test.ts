import { McpServer } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { expect, onTestFinished, test } from 'vitest';
import { jsonOf, textOf } from '@mcp-mount/test-support/messages';
import { ERA_TARGETS } from '@mcp-mount/test-support/hosts';
import { describeEras } from '@mcp-mount/test-support/shared-client';

const SERVER = new URL('../servers/schemas.ts', import.meta.url);
const SEARCHES = ['zod_search', 'valibot_search', 'plain_search'];

async function published(client) {
  const { tools } = await client.result('tools/list');
  return Object.fromEntries(tools.map(({ name, inputSchema }) => [name, inputSchema]));
}

async function refusal(client, name, args) {
  const result = await client.call(name, args);
  expect(result.isError).toBe(true);
  return textOf(result);
}

describeEras(SERVER, () => {
  test('every published schema is one object, in the current dialect', async ({ client }) => {
    for (const schema of Object.values(await published(client))) {
      expect(schema).toMatchObject({ type: 'object', properties: {} });
      expect(['oneOf', 'anyOf', 'allOf', '$ref'].filter((keyword) => keyword in schema)).toEqual([]);
      expect(JSON.stringify(schema)).not.toMatch(/draft-07|"\$ref":"(?!#\/\$defs\/)/);
    }
  });

  test('a union is published merged, and enforced as it is', async ({ client }) => {
    const { properties, required } = (await published(client)).union;
    expect([Object.keys(properties), properties.by.enum, required]).toEqual([
      ['by', 'title', 'year'],
      ['title', 'year'],
      ['by'],
    ]);
    expect(await refusal(client, 'union', { by: 'year', title: 'Dune' })).toContain('year: expected number');
  });

  test('schemas take the forms that clients accept', async ({ client }) => {
    const { defaulted, reused, recursive, arrays, email, boolean_fields: fields } = await published(client);
    expect(defaulted.required).toEqual(['query']);
    expect(JSON.stringify(reused)).not.toMatch(/\$ref|\$defs/);
    expect(reused.properties.to.properties).toEqual({ city: { type: 'string' } });
    expect(recursive.properties.shelves.items.$ref).toBe(`#/$defs/${Object.keys(recursive.$defs)[0]}`);
    expect(arrays.properties.any.items).toEqual({});
    expect(arrays.properties.pair.items).toEqual({ anyOf: [{ type: 'string' }, { type: 'number' }] });
    expect(email.properties.email).toEqual({ type: 'string', format: 'email' });
    expect(fields.properties).toEqual({ anything: {}, never: { not: {} } });
  });

  test.for([
    ['union', { by: 'year', year: '1965' }, { by: 'year', year: 1965 }],
    ['intersection', { a: 'a', b: 'b' }, { a: 'a', b: 'b' }],
    ['defaulted', { query: 'a', toolCallId: 'b' }, { query: 'a', limit: 10 }],
    ['defaulted', { query: 'a', limit: null }, { query: 'a', limit: 10 }],
    ['recursive', { name: 'a', shelves: '[{"name":"b"}]' }, { name: 'a', shelves: [{ name: 'b' }] }],
    ['arrays', { any: ['1'], pair: ['1', '1'] }, { any: ['1'], pair: ['1', 1] }],
    ['record', { a: '1' }, { a: 1 }],
    ['transformed', { words: 'a b' }, { words: ['a', 'b'] }],
    ['draft_07', { year: '1965' }, { year: 1965 }],
  ])('%s reads %j', async ([name, sent, read], { client }) => {
    expect(jsonOf(await client.call(name, sent))).toEqual(read);
  });

  test.for([
    ['email', { email: 'nobody' }, /email: Invalid email/],
    ['refined', { isbn: '1' }, /isbn: must have 13 digits/],
    ['defaulted', {}, /^Invalid arguments for defaulted\. query: expected string, received undefined$/],
    ['defaulted', { query: null }, /query: expected string/],
    [
      'defaulted',
      { query: 'a', max: 1 },
      /^Invalid arguments for defaulted\. max: is not a known field\. The fields are "query", "limit"$/,
    ],
    ['boolean_fields', { never: 1 }, /never/],
  ])('%s refuses %j', async ([name, sent, message], { client }) => {
    expect(await refusal(client, name, sent)).toMatch(message);
  });

  test.for([
    [undefined, {}],
    [null, {}],
    [
      { limit: '7', exact: 'true', tags: '["a"]', title: '7' },
      { limit: 7, exact: true, tags: ['a'], title: '7' },
    ],
    [
      { limit: '-1.5e1', exact: 'false' },
      { limit: -15, exact: false },
    ],
    [{ limit: null, title: null, tags: null, after: null }, { after: null }],
    [{ filter: '{"year":"1965"}' }, { filter: { year: 1965 } }],
    [
      { filter: { year: null }, title: 'null' },
      { filter: {}, title: 'null' },
    ],
  ])('each kind of schema reads %j', async ([sent, read], { client }) => {
    for (const name of SEARCHES) {
      expect(jsonOf(await client.result('tools/call', { name, arguments: sent }))).toEqual(read);
    }
  });

  test.for([
    [{ filter: { month: 1 } }, /filter\.month: is not a known field/],
    [{ limit: 'many' }, /limit: .*number/],
    [{ limit: '' }, /limit: .*number/],
    [{ limit: '0x10' }, /limit: .*number/],
    [{ limit: '9007199254740993' }, /limit: .*number/],
    [{ exact: 'yes' }, /exact: .*boolean/],
    [{ exact: 1 }, /exact: .*boolean/],
    [{ tags: 'a' }, /tags: .*array/i],
    [{ title: 7 }, /title: .*string/],
    [{ filter: { year: '19.5' } }, /filter\.year: /],
  ])('each kind of schema refuses %j, naming the field', async ([sent, message], { client }) => {
    for (const name of SEARCHES) expect(await refusal(client, name, sent)).toMatch(message);
  });
});

test.each(ERA_TARGETS)('lenientArguments: false repairs nothing on $name', async ({ connect }) => {
  const client = await connect(SERVER, { serverOptions: { lenientArguments: false } });
  expect(await refusal(client, 'zod_search', { limit: '7' })).toContain('limit: expected number');
  expect(await refusal(client, 'zod_search', { limit: null })).toContain('limit: expected number');
});

async function connectWithEcho(options) {
  const input = { type: 'object', properties: { id: { type: 'number' } } };
  const echo = (args) => JSON.stringify(args);
  const child = new McpServer({ name: 'child' }).tool('inner', { input }, echo);
  const mcp = new McpServer({ name: 'shop', ...options });
  mcp.tool('own', { input }, echo).tool('bare', {}, echo).prompt('draft', { input }, echo).include(child);
  const client = await createTestClient(mcp);
  onTestFinished(() => client.close());
  return client;
}

test('ignoreArguments holds for the tools of an included server too', async () => {
  const client = await connectWithEcho({ ignoreArguments: ['traceId'] });
  for (const name of ['own', 'inner']) {
    expect(jsonOf(await client.callTool(name, { id: 1, traceId: 'a' }))).toEqual({ id: 1 });
    expect(textOf(await client.callTool(name, { id: 1, spanId: 'a' }))).toContain('spanId: is not a known');
  }
  expect(() => new McpServer({ name: 'shop', ignoreArguments: 'traceId' })).toThrow(
    /must be an array of names/,
  );
});

test('a tool with no input and a prompt drop undeclared keys', async () => {
  const client = await connectWithEcho();
  expect(jsonOf(await client.callTool('bare', { any: 1 }))).toEqual({});
  const { messages } = await client.getPrompt('draft', { id: '1', any: '1' });
  expect(messages[0].content.text).toBe('{"id":1}');
});
