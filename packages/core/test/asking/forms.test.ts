import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { tracedServer } from './server.js';
import { converse } from './user.js';

const titles = [
  { const: 'h', title: 'Hardback' },
  { const: 'p', title: 'Paperback' },
];
const binding = z.union(titles.map(({ const: value, title }) => z.literal(value).meta({ title })));
const genre = { type: 'string', enum: ['fiction', 'poetry'] };

/** Every kind of field that the specification has. */
const PLAIN = {
  type: 'object',
  properties: {
    name: { type: 'string', title: 'Name', description: 'In full', minLength: 2, maxLength: 20 },
    email: { type: 'string', format: 'email' },
    site: { type: 'string', format: 'uri' },
    day: { type: 'string', format: 'date' },
    time: { type: 'string', format: 'date-time' },
    copies: { type: 'integer', minimum: 1, maximum: 9, default: 1 },
    tip: { type: 'number', default: 0.5 },
    gift: { type: 'boolean', default: false },
    genre: { ...genre, default: 'poetry' },
    binding: { type: 'string', oneOf: titles },
    genres: { type: 'array', minItems: 1, maxItems: 2, items: genre },
    bindings: { type: 'array', items: { anyOf: titles }, default: ['p'] },
  },
  required: ['name', 'email', 'site', 'day', 'time', 'binding', 'genres'],
};

const ZOD = z.object({
  name: z.string().min(2).max(20).meta({ title: 'Name', description: 'In full' }),
  email: z.email(),
  site: z.url(),
  day: z.iso.date(),
  time: z.iso.datetime(),
  copies: z.int().min(1).max(9).default(1),
  tip: z.number().default(0.5),
  gift: z.boolean().default(false),
  genre: z.enum(genre.enum).default('poetry'),
  binding,
  genres: z.array(z.enum(genre.enum)).min(1).max(2),
  bindings: z.array(binding).default(['p']),
});

const FILLED = {
  name: 'Ann',
  email: 'ann@shop.example',
  site: 'https://shop.example/ann',
  day: '2026-07-28',
  time: '2026-07-28T09:00:00Z',
  binding: 'h',
  genres: ['fiction'],
};
const DEFAULTS = { copies: 1, tip: 0.5, gift: false, genre: 'poetry', bindings: ['p'] };
const WRONG = {
  name: 'A',
  email: 'ann',
  site: 'a b',
  day: 'Monday',
  time: '9:00',
  copies: 1.5,
  tip: '1',
  gift: 'yes',
  genre: 'law',
  binding: 'Hardback',
  genres: [],
  bindings: ['x'],
};

describe.each(ERAS)('forms in %s', (era) => {
  async function fillIn(schema, contents) {
    const { mcp } = tracedServer();
    mcp.tool('form', {}, async (_args, ctx) => JSON.stringify((await ctx.elicit('Order', schema)).data));
    const { url } = await FASTIFY.start({ server: mcp });
    const client = await connectOfficial(url, { era, inputRequired: { maxRounds: 32 } });
    const answer = (_params, index) => ({ action: 'accept', content: contents[index] });
    const { text, questions, asked } = await converse(client, 'form', { answer });
    return { data: JSON.parse(text), form: questions[0].requestedSchema, asked };
  }

  describe.each([
    ['zod', ZOD],
    ['plain JSON Schema', PLAIN],
  ])('from %s', (_kind, schema) => {
    test('show every kind of field, and fill in defaults', async () => {
      const { data, form } = await fillIn(schema, [FILLED]);
      expect(form).toEqual(PLAIN);
      expect(data).toEqual({ ...FILLED, ...DEFAULTS });
    });

    test('come back for a wrong value in any field, naming it', async () => {
      const attempts = Object.entries(WRONG).map(([name, value]) => ({ ...FILLED, [name]: value }));
      const { data, asked } = await fillIn(schema, [...attempts, FILLED]);
      expect(asked.slice(1).map((message) => /not accepted\. (\w+)/.exec(message)[1])).toEqual(
        Object.keys(WRONG),
      );
      expect(data).toEqual({ ...FILLED, ...DEFAULTS });
    });
  });

  test.each([
    ['valibot', toStandardJsonSchema(v.object({ genre: v.picklist(genre.enum), gift: v.boolean() }))],
    ['arktype', type({ genre: "'fiction' | 'poetry'", gift: 'boolean' })],
  ])('come from %s too', async (_library, schema) => {
    const { data, form } = await fillIn(schema, [
      { genre: 'law', gift: true },
      { genre: 'poetry', gift: true },
    ]);
    expect(form.properties).toEqual({ genre, gift: { type: 'boolean' } });
    expect(data).toEqual({ genre: 'poetry', gift: true });
  });

  test("give what the schema's transforms and asynchronous checks allow", async () => {
    const code = z
      .string()
      .refine(async (text) => text !== 'used')
      .transform((text) => text.toUpperCase());
    const { data } = await fillIn(z.object({ code }), [{ code: 'used' }, { code: 'new', extra: 1 }]);
    expect(data).toEqual({ code: 'NEW' });
  });
});

describe('a 2025-06-18 client', () => {
  const form = ZOD.pick({ binding: true, genres: true, bindings: true }).extend({
    extras: z
      .array(z.enum(['map']))
      .min(1)
      .optional()
      .meta({ title: 'Extras', description: 'Free' }),
  });

  async function fillIn(content) {
    const { mcp } = tracedServer();
    mcp.tool('form', {}, async (_args, ctx) => JSON.stringify((await ctx.elicit('Order', form)).data));
    const client = await (await FASTIFY.start({ server: mcp })).connect({ era: '2025-06-18' });
    const { inbox } = client.send('tools/call', { name: 'form' });
    const { id, params } = await inbox.take('elicitation/create');
    await client.post({ jsonrpc: '2.0', id, result: { action: 'accept', content } });
    return { params, next: await inbox.take() };
  }

  test('gets only the fields that its revision has', async () => {
    const box = (title, isTicked = false) => ({ type: 'boolean', title, default: isTicked });
    expect((await fillIn({})).params).toEqual({
      message: 'Order',
      requestedSchema: {
        type: 'object',
        properties: {
          binding: { type: 'string', enum: ['h', 'p'], enumNames: ['Hardback', 'Paperback'] },
          'genres[fiction]': box('genres: fiction'),
          'genres[poetry]': box('genres: poetry'),
          'bindings[h]': box('bindings: Hardback'),
          'bindings[p]': box('bindings: Paperback', true),
          'extras[map]': { ...box('Extras: map'), description: 'Free' },
        },
        required: ['binding'],
      },
    });
  });

  test.each([
    [{}, { bindings: ['p'] }],
    [{ 'bindings[p]': false, 'extras[map]': false }, { bindings: [] }],
    [
      { 'bindings[h]': true, 'extras[map]': true },
      { bindings: ['h', 'p'], extras: ['map'] },
    ],
  ])('that ticks %j gives the handler %j', async (boxes, lists) => {
    const { next } = await fillIn({ binding: 'h', 'genres[poetry]': true, ...boxes });
    expect(JSON.parse(textOf(next.result))).toEqual({ binding: 'h', genres: ['poetry'], ...lists });
  });

  test('that ticks too few is asked again', async () => {
    const { next } = await fillIn({ binding: 'h' });
    expect(next.params.message).toMatch(/not accepted\. genres: Too small/);
  });
});
