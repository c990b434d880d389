import { describe, expect, test } from 'vitest';
import { createServer } from '../servers/bookshop.js';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { postModern, requestTo } from '@mcp-mount/test-support/supertest';

describe.each(HTTP_HOSTS)('on $name', (host) => {
  let url;
  beforeSuite(async () => {
    ({ url } = await host.start({ server: createServer(), bodyLimit: 1000 }));
  });
  const list = (headers, params) => postModern(url, 'tools/list', params, headers);

  test.each([
    ['a foreign Origin', 403, () => list({ origin: 'https://other.example' })],
    ['the null Origin', 403, () => list({ origin: 'null' })],
    ['a foreign Host', 403, () => list({ host: 'other.example' })],
    ['a GET from a foreign Origin', 403, () => requestTo(url, 'get', { origin: 'https://other.example' })],
    ['text', 415, () => list({ 'content-type': 'text/plain' })],
    ['a form', 415, () => list({ 'content-type': 'application/x-www-form-urlencoded' })],
    ['an Accept of HTML alone', 406, () => list({ accept: 'text/html' })],
    ['a body past the limit', 413, () => list({}, { padding: 'a'.repeat(1000) })],
    ['no body', 400, () => requestTo(url, 'post')],
    ['PUT', 405, () => requestTo(url, 'put').send({})],
    ["a browser's visit", 405, () => requestTo(url, 'get', { accept: 'text/html' })],
    [
      'a listen that accepts no stream',
      406,
      () => postModern(url, 'subscriptions/listen', { notifications: {} }, { accept: 'application/json' }),
    ],
    [
      'a response, which 2026-07-28 does not have',
      400,
      () =>
        requestTo(url, 'post', { 'mcp-protocol-version': '2026-07-28' }).send({
          jsonrpc: '2.0',
          id: 1,
          result: {},
        }),
    ],
  ])('%s gets %i and a JSON-RPC error', async (_kind, status, send) => {
    const { body } = await send()
      .expect(status)
      .expect('content-type', /^application\/json/);
    expect(body).toMatchObject({
      jsonrpc: '2.0',
      error: { code: expect.any(Number), message: expect.any(String) },
    });
  });
});
