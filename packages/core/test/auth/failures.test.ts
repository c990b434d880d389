import { inspect } from 'node:util';
import { describe, expect, test, vi } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';
import { bearer, createServer, guarded, whoami } from '@mcp-mount/test-support/callers';

const TOKEN = 's3cr3t+/~=';

/** An error as HTTP clients throw them, with the request in it. */
const leak = (token) =>
  Object.assign(new Error(`Cannot check ${token}`, { cause: new Error(token) }), {
    statusCode: 401,
    config: { body: new URLSearchParams({ token }).toString(), url: `/?t=${encodeURIComponent(token)}` },
  });

async function serve(verify) {
  const logger = recordingLogger();
  const site = await FASTIFY.start({
    server: createServer({ logger, exposeErrors: true }),
    ...guarded({ verify }),
  });
  const loggedError = () => logger.lines.find(({ level }) => level === 'error').err;
  return { ...site, loggedError, wholeLog: () => inspect(logger.lines, { depth: null }) };
}

describe('a verifier lets no one in, and its token reaches no log or reply', () => {
  test.each([
    [
      'throws',
      (token) => {
        throw leak(token);
      },
      'Cannot check [token]',
    ],
    ['rejects', (token) => Promise.reject(leak(token)), 'Cannot check [token]'],
    ['rejects with text', (token) => Promise.reject(token), '[token]'],
    ['gives true', () => true, 'needs a subject'],
    ['gives no subject', () => ({ scopes: [] }), 'needs a subject'],
    ['gives scopes as text', () => ({ subject: 'ada', scopes: 'admin' }), 'array of strings'],
    ['gives an expiry that is no number', () => ({ subject: 'ada', expiresAt: NaN }), 'must be a number'],
  ])('when it %s', async (_name, verify, logged) => {
    const { url, loggedError, wholeLog } = await serve(verify);
    const { status, text } = await whoami(url, bearer(TOKEN));
    expect(status).toBe(503);
    expect(loggedError().stack).toContain(logged);
    expect(text + wholeLog()).not.toContain('s3cr3t');
  });
});

describe("a handler's throw", () => {
  async function callThrowing(error) {
    const site = await serve(() => ({ subject: 'ada' }));
    site.server.tool('throw', {}, () => Promise.reject(error));
    const client = await site.connect({ headers: bearer(TOKEN) });
    return { ...site, text: textOf(await client.call('throw')) };
  }

  test('loses the token on its way to the log and the client', async () => {
    const { text, loggedError, wholeLog } = await callThrowing(leak(TOKEN));
    expect(text).toMatch(/^Cannot check \[token\] \(reference/);
    expect(loggedError().stack).toContain('statusCode: 401');
    expect(wholeLog()).not.toContain('s3cr3t');
  });

  test('loses a token that is six levels deep', async () => {
    const error = Object.assign(new Error('Down.'), { a: { b: { c: { d: { e: { token: TOKEN } } } } } });
    expect((await callThrowing(error)).wholeLog()).not.toContain('s3cr3t');
  });

  test('is logged as it is when it holds none', async () => {
    const error = leak('something else');
    expect((await callThrowing(error)).loggedError()).toBe(error);
  });
});

test.each(['throws', 'rejects'])(
  'a watch that %s at a notice has the token left out of the log',
  async (way) => {
    const { server, connect, loggedError, wholeLog } = await serve(() => ({ subject: 'ada' }));
    const watch = vi.fn().mockReturnValueOnce(true);
    watch.mockImplementation(() => {
      if (way === 'throws') throw leak(TOKEN);
      return Promise.reject(leak(TOKEN));
    });
    server.resource('inbox://{user}', { watch }, () => 'Mail.');
    await (await connect({ headers: bearer(TOKEN) })).listen({ resourceSubscriptions: ['inbox://ada'] });
    await server.notifyResourceUpdated('inbox://ada');
    await expect.poll(() => loggedError().message).toBe('Cannot check [token]');
    expect(wholeLog()).not.toContain('s3cr3t');
  },
);
