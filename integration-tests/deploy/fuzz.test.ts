import { Agent } from 'node:http';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { WRITERS, startStdio } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { jsonOf, LEGACY, mirroredHeaders, MODERN, modernRequest } from '@mcp-mount/test-support/messages';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';
import { modern, SERVER } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const RUNS = { seed: 20260728, numRuns: 400 };
const URI = 'depot://shelf/a';

/** One valid request for each method that answers at once. */
const REQUESTS = Object.entries({
  initialize: {
    protocolVersion: LEGACY,
    capabilities: { roots: {} },
    clientInfo: { name: 'a', version: '1' },
  },
  ping: {},
  'server/discover': {},
  'tools/list': { cursor: '' },
  'tools/call': { name: 'echo', arguments: { a: 1 }, _meta: { progressToken: 1 }, inputResponses: {} },
  'prompts/get': { name: 'greet', arguments: { name: 'a' }, requestState: 'a' },
  'resources/read': { uri: URI },
  'resources/subscribe': { uri: URI },
  'logging/setLevel': { level: 'info' },
  'completion/complete': {
    ref: { type: 'ref/prompt', name: 'greet' },
    argument: { name: 'name', value: '' },
  },
  'tasks/get': { taskId: 'a' },
  'notifications/cancelled': { requestId: 2 },
}).flatMap(([method, params]) => [
  modernRequest(1, method, params),
  { jsonrpc: '2.0', id: 1, method, params },
]);

const awkward = fc.constantFrom(
  undefined,
  null,
  '',
  '__proto__',
  'constructor',
  -0,
  1.5,
  2 ** 53,
  [],
  {},
  '\ud800',
  {
    toString: 1,
    valueOf: 1,
  },
);
const anything = fc.oneof(awkward, awkward, fc.jsonValue({ maxDepth: 2 }));

function members(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...members(value[key])]);
}

/** A valid request with one or two members, at any depth, replaced or removed. */
const mutated = fc
  .tuple(fc.constantFrom(...REQUESTS), fc.array(fc.tuple(fc.nat(), anything), { minLength: 1, maxLength: 2 }))
  .map(([request, changes]) => {
    const copy = structuredClone(request);
    const places = members(copy);
    for (const [index, value] of changes) {
      const [parent, key] = places[index % places.length];
      parent[key] = value;
    }
    return copy;
  });
const envelopes = fc.oneof(
  { weight: 12, arbitrary: mutated.map((message) => JSON.stringify(message)) },
  {
    weight: 1,
    arbitrary: fc.array(fc.oneof(mutated, anything), { maxLength: 3 }).map((all) => JSON.stringify(all)),
  },
  { weight: 1, arbitrary: fc.json() },
  {
    weight: 1,
    arbitrary: fc.tuple(mutated, fc.nat(200)).map(([each, end]) => JSON.stringify(each).slice(0, end)),
  },
);
const headerText = fc.string({
  unit: fc.mapToConstant(
    { num: 95, build: (code) => String.fromCharCode(32 + code) },
    { num: 128, build: (code) => String.fromCharCode(128 + code) },
  ),
});

function expectWellFormed(message) {
  expect(message.jsonrpc).toBe('2.0');
  if (message.method) return;
  if (message.result) expect(Object.keys(message).sort()).toEqual(['id', 'jsonrpc', 'result']);
  else expect([Number.isInteger(message.error.code), typeof message.error.message]).toEqual([true, 'string']);
  expect(JSON.stringify(message)).not.toContain('Internal error');
}

function expectAnswered({ status, text, messages }) {
  expect(status).toBeLessThan(500);
  if (status === 202) expect(text).toBe('');
  else expect(messages.length).toBeGreaterThan(0);
  messages.flat().forEach(expectWellFormed);
}

/** Headers that agree with the body where it allows, so that the request gets past them. */
function headersFor(body, session) {
  if (!body.includes('io.modelcontextprotocol')) return session;
  try {
    const headers = mirroredHeaders(JSON.parse(body));
    return { ...headers, 'mcp-method': encodeURI(headers['mcp-method']) };
  } catch {
    return {};
  }
}

describe.each(WRITERS)('on $name', (host) => {
  const agent = new Agent({ keepAlive: true });
  let site;
  beforeSuite(async () => {
    site = await host.start({ server: createServer({ logger: recordingLogger() }) });
  });
  afterAll(() => agent.destroy());
  const send = (request) => fetchHttp(site.url, { agent, ...request });

  test('any envelope gets a well-formed reply', async () => {
    const session = (await site.connect({ era: '2025-03-26' })).headersFor({});
    const check = async (body) => expectAnswered(await send({ body, headers: headersFor(body, session) }));
    await fc.assert(fc.asyncProperty(envelopes, check), RUNS);
  });

  test('any bytes get a parse error or a refusal', async () => {
    const check = async (bytes) => {
      const { status, body } = await send({ body: Buffer.from(bytes) });
      expect([status, [-32700, -32600].includes(body.error.code)]).toEqual([400, true]);
    };
    await fc.assert(fc.asyncProperty(fc.uint8Array(), check), { ...RUNS, numRuns: 100 });
  });

  test('any header value gets a well-formed reply', async () => {
    const names = [
      'accept',
      'content-type',
      'origin',
      'mcp-session-id',
      'mcp-protocol-version',
      'mcp-method',
      'mcp-name',
    ];
    const values = fc.oneof(
      headerText,
      headerText.map((text) => `=?base64?${text}?=`),
      headerText.map((text) => `application/json;${text}`),
      fc.base64String().map((text) => `=?base64?${text}?=`),
    );
    const request = fc.constantFrom(...REQUESTS);
    const check = async (method, body, name, value) => {
      const headers = { ...headersFor(JSON.stringify(body), {}), [name]: value };
      expectAnswered(await send({ method, headers, body: method === 'POST' ? body : undefined }));
    };
    const methods = fc.constantFrom('POST', 'POST', 'POST', 'GET', 'DELETE');
    await fc.assert(fc.asyncProperty(methods, request, fc.constantFrom(...names), values, check), RUNS);
  });

  test('Mcp-Name in base64 matches the same text, and no other', async () => {
    const text = fc.string({ unit: 'binary' });
    const check = async (name, more) => {
      const header = { 'mcp-name': `=?base64?${Buffer.from(name + more).toString('base64')}?=` };
      const { body } = await send(modern('tools/call', { name }, header));
      expect(body.error?.code).toBe(more === '' ? undefined : -32020);
    };
    await fc.assert(fc.asyncProperty(text, fc.oneof(fc.constant(''), text), check), {
      ...RUNS,
      numRuns: 100,
    });
  });

  test('valid arguments reach the handler unchanged', async () => {
    const valid = fc
      .jsonValue({ stringUnit: 'binary' })
      .filter((value) => !JSON.stringify(value).includes('__proto__'));
    const check = async (value) => {
      const { body } = await send(modern('tools/call', { name: 'echo', arguments: { value } }));
      expect(JSON.stringify(jsonOf(body.result))).toBe(JSON.stringify({ value }));
    };
    await fc.assert(fc.asyncProperty(valid, check), { ...RUNS, numRuns: 100 });
  });
});

test('on stdio, any line gets a well-formed reply or none, and each request gets one', async () => {
  const { program, all } = await new StdioWireClient(startStdio(SERVER), { era: MODERN }).connect();
  const lines = fc.sample(envelopes, { ...RUNS, numRuns: 3000 });
  program.child.stdin.end(lines.join('\n'));
  expect(await program.exited).toEqual([0, null]);
  all.messages.flat().forEach(expectWellFormed);
  const requests = lines.filter((line) => line.startsWith('{"jsonrpc":"2.0","id":1,"method":"'));
  expect(all.messages.length).toBeGreaterThanOrEqual(requests.length);
  expect(program.stderr).toBe('');
});
