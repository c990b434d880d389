import express from 'express';
import Fastify from 'fastify';
import { describe, expect, test } from 'vitest';
import { ToolError, toolResult } from 'mcp-mount';
import { resultPages } from 'mcp-mount/results';
import { defineRouteTool, routeTools } from 'mcp-mount/routes';
import { z } from 'zod';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { clientOf, clientOfDocument, clientOfTools, documentOf, echo, newServer, textOf } from './support.js';

const cards = (count) =>
  Array.from({ length: count }, (_, id) => ({ id, title: `Card ${id}`, token: 'secret' }));
const brief = ({ id }) => ({ id });
const BRIEF = z.object({ cards: z.array(z.object({ id: z.int() })) });

/** A server whose tool `get` calls a route that sends this body, or that this function answers. */
function serverOf(answer, options, serverOptions) {
  const app = express().get('/it', typeof answer === 'function' ? answer : (_req, res) => res.send(answer));
  const server = newServer(serverOptions);
  server.addTool(defineRouteTool('get', { app, route: 'GET /it', ...options }));
  return server;
}

const resultOf = async (...args) => (await clientOf(serverOf(...args))).callTool('get');

describe('result', () => {
  test('makes the value from the body and the context, in the text and the structure', async () => {
    const result = async (body, ctx) => ({ tool: ctx.tool.name, cards: body.cards.slice(0, 2).map(brief) });
    const value = { tool: 'get', cards: [{ id: 0 }, { id: 1 }] };
    expect(await resultOf({ cards: cards(20_000) }, { result })).toMatchObject({
      content: [{ text: JSON.stringify(value) }],
      structuredContent: value,
    });
  });

  test('comes before output, which checks and strips what it gives', async () => {
    const checked = (result) => resultOf(cards(1), { output: BRIEF, result });
    expect((await checked((body) => ({ cards: body }))).structuredContent).toEqual({ cards: [{ id: 0 }] });
    expect(textOf(await checked(() => ({ cards: 1 })))).toMatch(/^Internal error/);
  });

  test.each([
    ['text', (body) => `${body.length} cards`, { content: [{ type: 'text', text: '2 cards' }] }],
    ['nothing', () => {}, { content: [{ type: 'text', text: '200 OK' }] }],
    ['a whole result', () => toolResult({ content: [], isError: true }), { content: [], isError: true }],
    [
      'a ToolError',
      () => Promise.reject(new ToolError('No.')),
      { content: [{ type: 'text', text: 'No.' }], isError: true },
    ],
  ])('may give %s', async (_name, result, expected) => {
    const { content, structuredContent, isError } = await resultOf(cards(2), { result });
    expect({ content, structuredContent, isError }).toEqual(expected);
  });

  test.each([
    [
      'a refusal',
      (_req, res) => res.status(404).json({ error: 'Gone' }),
      /^404 Not Found\n\{"error":"Gone"\}$/,
    ],
    ['an empty reply', (_req, res) => res.status(204).end(), /^204 No Content$/],
    ['other text', 'Hello', /^Hello$/],
    ['broken JSON, which is not shown', (_req, res) => res.type('json').send('{"secret'), /^Internal error/],
  ])('does not run for %s', async (_name, answer, text) => {
    expect(textOf(await resultOf(answer, { result: () => 'ran' }))).toMatch(text);
  });

  test('must be a function', () => {
    expect(() => serverOf('', { result: 'cards' })).toThrow('result must be a function');
  });
});

describe('JSON past maxResultChars', () => {
  test('is cut between items, and a last block says how many of how many it shows', async () => {
    const answer = (_req, res) =>
      res.links({ next: '/it?page=2' }).json({ tags: ['a', 'b'], cards: cards(20_000), page: 1 });
    const { content, structuredContent } = await resultOf(answer);
    const count = structuredContent.cards.length;
    expect(structuredContent).toEqual({ tags: ['a', 'b'], cards: cards(count), page: 1 });
    expect(content.map(({ text }) => text)).toEqual([
      JSON.stringify(structuredContent),
      'Link: </it?page=2>; rel="next"',
      `[This shows ${count} of 20000 items. Ask for less, with a filter or a smaller page.]`,
    ]);
    expect(100_000 - content[0].text.length).toSatisfy((left) => left >= 0 && left < 50);
  });

  test('keeps the digits of a long number, and is cut as text if no item fits', async () => {
    const answer = (_req, res) => res.type('json').send('[1234567890123456789,1234567890123456788]');
    expect(textOf(await resultOf(answer, { maxResultChars: 30 }))).toBe('[1234567890123456789]');
    expect(textOf(await resultOf(answer, { maxResultChars: 20 }))).toMatch(
      /^\[\d{19}\n\n\[The reply was cut/,
    );
  });

  describe.each(ERAS)('for the official client of %s', (era) => {
    const list = (bounds) => ({ type: 'array', items: { properties: { id: {} } }, ...bounds });
    test.each([
      ['is cut in structuredContent too', {}, 3],
      ['stays whole in structuredContent where output wants more items', { minItems: 5 }, 9],
    ])('%s', async (_name, bounds, count) => {
      const server = serverOf(cards(9), { output: list(bounds), maxResultChars: era === ERAS[0] ? 30 : 40 });
      const client = await connectOfficial((await FASTIFY.start({ server })).url, { era });
      await client.listTools();
      const { content, structuredContent } = await client.callTool({ name: 'get', arguments: {} });
      expect(structuredContent.result ?? structuredContent).toEqual(cards(count).map(brief));
      expect(content[1].text).toContain('3 of 9 items');
    });
  });
});

test.each([{}, { output: BRIEF }, { result: brief }])(
  'a file is an error that names download (%#)',
  async (options) => {
    const result = await resultOf((_req, res) => res.type('pdf').send(Buffer.from([37, 0, 255])), options);
    expect(result.isError).toBe(true);
    expect(textOf(result)).toMatch(/^200 OK\. .* is application\/pdf of 3 bytes .* download: true/);
  },
);

describe('with resultPages', () => {
  async function pagesOf(answer, options) {
    const client = await clientOf(serverOf(answer, options, { extensions: [resultPages()] }));
    const pages = [await client.callTool('get')];
    for (let cursor; (cursor = pages.at(-1)._meta?.['mcp-mount/nextCursor']);)
      pages.push(await client.callTool('read_more', { cursor }));
    return pages;
  }

  test('all of a long reply can be read', async () => {
    const pages = await pagesOf({ cards: cards(12_000) });
    expect(pages.flatMap((page) => page.structuredContent.cards)).toEqual(cards(12_000));
    const log = 'A line of the log\n'.repeat(30_000);
    expect((await pagesOf(log)).map(textOf).join('') === log).toBe(true);
  });

  test('an explicit maxResultChars still cuts it', async () => {
    const [page, ...others] = await pagesOf({ cards: cards(12_000) }, { maxResultChars: 100 });
    expect([page.structuredContent, others]).toEqual([{ cards: cards(2) }, []]);
    expect(page.content[1].text).toContain('2 of 12000 items');
  });
});

describe('headerArguments', () => {
  const echoTool = (options) => defineRouteTool('put', { app: echo, route: 'PUT /it', ...options });
  const sentBy = async (client, args, name = 'put') => (await client.callTool(name, args)).structuredContent;

  test('are the only headers that become arguments, with what a document says of them', async () => {
    const parameters = [
      {
        name: 'if-match',
        in: 'header',
        required: true,
        description: 'The version.',
        schema: { type: 'string' },
      },
      { name: 'X-Count', in: 'header', schema: { type: 'integer' } },
      { name: 'X-Role', in: 'header', schema: { type: 'string' } },
      { name: 'X-Count', in: 'query', schema: { type: 'string' } },
    ];
    const include = () => ({ headerArguments: ['If-Match', 'X-Count', 'Accept'] });
    const client = await clientOfDocument(
      documentOf({ '/it': { put: { operationId: 'put', parameters } } }),
      { app: echo, include },
    );
    const { properties, required } = (await client.listed()).put.inputSchema;
    expect({ properties, required, warnings: client.warnings }).toEqual({
      properties: {
        'query_X-Count': { type: 'string' },
        'If-Match': { type: 'string', description: 'The version.' },
        'X-Count': { type: 'integer' },
        Accept: { type: 'string' },
      },
      required: ['If-Match'],
      warnings: [],
    });
    expect(
      await sentBy(client, { 'If-Match': '"v1"', 'X-Count': 2, 'query_X-Count': '3', Accept: 'text/csv' }),
    ).toMatchObject({
      url: '/it?X-Count=3',
      headers: { 'if-match': '"v1"', 'x-count': '2', accept: 'text/csv' },
      body: '',
    });
    expect((await client.callTool('put', { 'If-Match': '*', 'X-Role': 'admin' })).isError).toBe(true);
  });

  test('satisfy a header that a Fastify route requires', async () => {
    const [app, server] = [Fastify(), newServer()];
    whenFinished(() => app.close());
    await app.register(routeTools, { server });
    const headers = {
      type: 'object',
      properties: { 'if-match': { type: 'string', maxLength: 9 } },
      required: ['if-match'],
    };
    const mcp = { name: 'put', headerArguments: ['If-Match'] };
    app.put('/it', { schema: { headers }, config: { mcp } }, (request) => request.headers);
    await app.ready();
    const client = await clientOf(server);
    expect((await client.listed()).put.inputSchema).toMatchObject({
      properties: { 'If-Match': { maxLength: 9 } },
      required: ['If-Match'],
    });
    expect((await sentBy(client, { 'If-Match': '"v1"' }))['if-match']).toBe('"v1"');
  });

  test('are left out when absent, stay out of the body, and give way to the headers option', async () => {
    const input = z.object({ title: z.string(), 'If-Match': z.string().optional(), 'X-Team': z.string() });
    const tool = echoTool({
      input,
      headerArguments: ['If-Match', 'X-Team'],
      headers: () => ({ 'x-team': 'red' }),
    });
    const { headers, body } = await sentBy(await clientOfTools([tool]), { title: 'A', 'X-Team': 'blue' });
    expect([headers['if-match'], headers['x-team'], body]).toEqual([undefined, 'red', '{"title":"A"}']);
  });

  test.each(['a\r\nX-Role: admin', 'a\0', '書'])('refuse the value %j', async (value) => {
    const client = await clientOfTools([echoTool({ headerArguments: ['If-Match'] })]);
    expect(await client.callTool('put', { 'If-Match': value })).toMatchObject({
      isError: true,
      content: [{ text: '"If-Match" is sent as a header. Give it on one line, in ASCII characters.' }],
    });
  });

  test.each([
    [{ headerArguments: 'If-Match' }, 'must be an array'],
    [{ headerArguments: ['If Match'] }, 'must be an array'],
    [{ headerArguments: ['Authorization'] }, 'must not set the header "Authorization"'],
    [{ headerArguments: ['Cookie'] }, 'must not set the header'],
    [{ headerArguments: ['Host'] }, 'must not set the header'],
    [{ headerArguments: ['X-Forwarded-For'] }, 'must not set the header'],
    [{ headerArguments: ['Content-Length'] }, 'must not set the header'],
    [{ headerArguments: ['If-Match'], input: z.object({}) }, 'input has no field "If-Match"'],
  ])('refuse the mistake %#', (options, message) => {
    expect(() => echoTool(options)).toThrow(message);
  });
});
