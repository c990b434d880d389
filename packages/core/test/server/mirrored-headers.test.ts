import { McpServer } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { WRITERS } from '@mcp-mount/test-support/hosts';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { postModern } from '@mcp-mount/test-support/supertest';

const encoded = (text) => `=?base64?${Buffer.from(text).toString('base64')}?=`;
const mirrored = (schema, name) => schema.meta({ 'x-mcp-header': name }).optional();

function createServer() {
  const input = z.object({
    region: mirrored(z.string(), 'Region'),
    copies: mirrored(z.int(), 'Copies'),
    gift: z.object({ wrapped: mirrored(z.boolean(), 'Wrapped') }).optional(),
  });
  return new McpServer({ name: 'mirrors' })
    .tool('ship', { input }, () => 'Shipped.')
    .resource('books://三体', {}, () => 'Read.')
    .prompt('review', {}, () => 'Review.');
}

describe.each(WRITERS)('on $name', (host) => {
  let site;
  beforeSuite(async () => {
    site = await host.start({ server: createServer() });
  });
  const ship = (args, headers) =>
    postModern(site.url, 'tools/call', { name: 'ship', arguments: args }, headers);

  test.each([
    [{}, { 'mcp-name': encoded('ship') }],
    [{}, { 'mcp-param-unknown': 'a' }],
    [{}, { 'mcp-session-id': 'left over', 'last-event-id': '1' }],
    [{ region: 'eu' }, { 'Mcp-Param-REGION': 'eu' }],
    [{ region: '' }, { 'mcp-param-region': '' }],
    [{ region: ' 世界\n' }, { 'mcp-param-region': encoded(' 世界\n') }],
    [{ region: encoded('a') }, { 'mcp-param-region': encoded(encoded('a')) }],
    [{ region: null }, {}],
    [{ copies: 42 }, { 'mcp-param-copies': '42.0' }],
    [{ gift: { wrapped: false } }, { 'mcp-param-wrapped': 'false' }],
  ])('%j with %j is served', async (args, headers) => {
    const response = await ship(args, headers).expect(200);
    expect([textOf(response.body.result), response.get('mcp-session-id')]).toEqual(['Shipped.', undefined]);
  });

  test.each([
    [{}, { 'mcp-protocol-version': undefined }],
    [{}, { 'mcp-protocol-version': LEGACY }],
    [{}, { 'mcp-method': undefined }],
    [{}, { 'mcp-method': 'TOOLS/CALL' }],
    [{}, { 'mcp-name': undefined }],
    [{}, { 'mcp-name': 'other' }],
    [{}, { 'mcp-name': '=?base64?c2hpcA?=' }],
    [{}, { 'mcp-name': '=?BASE64?c2hpcA==?=' }],
    [{}, { 'mcp-param-region': 'eu' }],
    [{ region: 'eu' }, {}],
    [{ region: 'eu' }, { 'mcp-param-region': 'EU' }],
    [{ region: 'é' }, { 'mcp-param-region': 'é' }],
    [{ copies: 16 }, { 'mcp-param-copies': '0x10' }],
    [{ copies: 0 }, { 'mcp-param-copies': '' }],
    [{ gift: { wrapped: true } }, { 'mcp-param-wrapped': 'True' }],
  ])('%j with %j is a mismatch', async (args, headers) => {
    const { body } = await ship(args, headers).expect(400).expect('content-type', /json/);
    expect(body).toMatchObject({ id: 1, error: { code: -32020 } });
  });

  test.each([
    ['resources/read', { uri: 'books://三体' }],
    ['prompts/get', { name: 'review' }],
  ])('%s names its target', async (method, params) => {
    await postModern(site.url, method, params).expect(200);
    const { body } = await postModern(site.url, method, params, { 'mcp-name': 'other' }).expect(400);
    expect(body.error.code).toBe(-32020);
  });

  test('repair brings out no value that the headers did not show', async () => {
    const { result } = (await ship({ gift: '{"wrapped":true}' })).body;
    expect([result.isError, textOf(result)]).toEqual([
      true,
      expect.stringContaining('gift: expected object'),
    ]);
  });

  test('a legacy session needs none, and may send some', async () => {
    const client = await site.connect({ era: LEGACY });
    const result = await client.call('ship', { region: 'eu' }, { headers: { 'mcp-method': 'tools/call' } });
    expect(result).toEqual({ content: [{ type: 'text', text: 'Shipped.' }] });
  });

  test('the official client mirrors what is published', async () => {
    const client = await connectOfficial(site.url);
    await client.listTools();
    const args = { region: 'Zürich', copies: 2, gift: { wrapped: true } };
    expect(textOf(await client.callTool({ name: 'ship', arguments: args }))).toBe('Shipped.');
  });
});
