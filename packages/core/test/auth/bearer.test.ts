import { jwtVerifier } from 'mcp-mount/auth';
import { describe, expect, test, vi } from 'vitest';
import { FASTIFY, WRITERS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { LEGACY } from '@mcp-mount/test-support/messages';
import { as, bearer, createServer, guarded, METADATA_URL, whoami } from '@mcp-mount/test-support/callers';
import { RESOURCE, secondsFromNow, startIssuer } from '@mcp-mount/test-support/issuer';

const METADATA = `resource_metadata="${METADATA_URL}"`;

describe.each(WRITERS)('bearer tokens on $name', ({ start }) => {
  const serve = (auth, options) => start({ server: createServer(options), ...guarded(auth) });

  test('a verifier gets the token and the resource, and needs to give only a subject', async () => {
    const verify = vi.fn(async () => ({ subject: 'ada' }));
    const { url } = await serve({ verify });
    const { caller } = await whoami(url, { authorization: 'bearer  abc.def' });
    expect(caller).toEqual({ subject: 'ada', scopes: [], claims: {} });
    expect(verify.mock.calls).toEqual([['abc.def', { resource: RESOURCE }]]);
  });

  test('no token gets a challenge without an error code', async () => {
    const { url } = await serve({ scopes: ['books:read'] });
    const token = as({ subject: 'ada' }).authorization.slice('Bearer '.length);
    for (const [query, authorization] of [
      [''],
      ['', 'Basic YTpi'],
      ['', 'Bearer'],
      [`?access_token=${token}`],
    ]) {
      const { status, challenge } = await whoami(url + query, { authorization });
      expect([status, challenge]).toEqual([401, `Bearer scope="books:read", ${METADATA}`]);
    }
  });

  test('a bad or expired token gets invalid_token', async () => {
    const { url } = await serve();
    const expired = [secondsFromNow(-1), Date.now() - 1000, 0].map((expiresAt) =>
      as({ subject: 'ada', expiresAt }),
    );
    for (const headers of [bearer('bad'), bearer('two words'), ...expired]) {
      const { status, challenge } = await whoami(url, headers);
      expect([status, challenge]).toEqual([401, `Bearer error="invalid_token", ${METADATA}`]);
    }
  });

  test('every request of a session needs the token', async () => {
    const site = await serve();
    const client = await site.connect({ era: LEGACY, headers: as({ subject: 'ada' }) });
    const headers = { 'mcp-session-id': client.sessionId };
    const requests = [
      { body: { jsonrpc: '2.0', id: 1, method: 'ping' } },
      { body: { jsonrpc: '2.0', method: 'notifications/initialized' } },
      { method: 'GET' },
      { method: 'DELETE' },
    ];
    for (const request of requests)
      expect((await fetchHttp(site.url, { ...request, headers })).status).toBe(401);
    expect(await client.result('ping')).toEqual({});
  });

  test('a page may send its preflight without a token, and read the challenge', async () => {
    const origin = 'https://chat.example';
    const { url } = await start({ server: createServer(), ...guarded(), allowedOrigins: [origin] });
    expect((await fetchHttp(url, { method: 'OPTIONS', headers: { origin } })).status).toBe(204);
    const { status, headers } = await whoami(url, { origin });
    expect([status, headers['access-control-allow-origin']]).toEqual([401, origin]);
    expect(headers['access-control-expose-headers']).toContain('WWW-Authenticate');
  });

  test('requiredScopes are demanded of every request, and scopes are not', async () => {
    const { url } = await serve({ scopes: ['extra'], requiredScopes: ['mcp'] });
    const { status, challenge } = await whoami(url, as({ subject: 'ada', scopes: ['extra'] }));
    expect([status, challenge]).toEqual([403, `Bearer error="insufficient_scope", scope="mcp", ${METADATA}`]);
    expect((await whoami(url, as({ subject: 'ada', scopes: ['mcp'] }))).status).toBe(200);
  });

  test('a scope brings all that it implies, through any chain or circle', async () => {
    const { url } = await serve({ impliedScopes: { admin: ['write'], write: ['read', 'admin'] } });
    const scopesOf = async (scopes) => (await whoami(url, as({ subject: 'ada', scopes }))).caller.scopes;
    expect(await scopesOf(['admin'])).toEqual(['admin', 'write', 'read']);
    expect(await scopesOf(['read', 'constructor'])).toEqual(['read', 'constructor']);
  });

  test('a key server that is down gives 503, and no challenge', async () => {
    const issuer = await startIssuer();
    const logger = recordingLogger();
    const { url } = await serve({ verify: jwtVerifier(issuer.options) }, { logger });
    await issuer.stop();
    const { status, headers, challenge } = await whoami(url, bearer(await issuer.sign()));
    expect([status, headers['retry-after'], challenge]).toEqual([503, '1', undefined]);
    expect(logger.lines.find(({ level }) => level === 'error').err.message).toContain(issuer.options.jwksUrl);
  });
});

describe('verify without authorizationServers', () => {
  const verify = (token, { resource }) =>
    token === 'key' ? { subject: 'robot', claims: { resource } } : null;

  test.each([undefined, RESOURCE])(
    'serves API keys and offers no sign-in, with the publicUrl %s',
    async (publicUrl) => {
      const { url } = await FASTIFY.start({ server: createServer(), publicUrl, auth: { verify } });
      expect((await whoami(url, bearer('key'))).caller.claims).toEqual({ resource: publicUrl ?? '' });
      expect([await whoami(url), await whoami(url, bearer('other'))]).toMatchObject([
        { status: 401, challenge: 'Bearer', text: expect.stringContaining('Send Authorization') },
        { status: 401, challenge: 'Bearer error="invalid_token"' },
      ]);
      expect((await fetchHttp(`${url}/.well-known/oauth-protected-resource`, { method: 'GET' })).status).toBe(
        404,
      );
    },
  );

  test('takes no JWT where nothing says what its audience must be', async () => {
    const issuer = await startIssuer();
    const jwt = jwtVerifier(issuer.options);
    const start = (auth) => FASTIFY.start({ server: createServer(), auth });
    await expect(start({ verify: jwt })).rejects.toThrow('jwtVerifier needs publicUrl');
    const wrapped = await start({ verify: (...args) => jwt(...args) });
    expect((await whoami(wrapped.url, bearer(await issuer.sign({ aud: '/' })))).status).toBe(401);
    const named = await start({ verify: jwtVerifier({ ...issuer.options, audience: RESOURCE }) });
    expect((await whoami(named.url, bearer(await issuer.sign()))).status).toBe(200);
  });
});

test.each([
  [{ auth: { verify: () => null, scopes: ['mcp'] } }, 'use requiredScopes'],
  [{ auth: {} }, 'auth must be either'],
  [{ ...guarded(), publicUrl: undefined }, 'needs publicUrl'],
  [guarded({ authorizationServers: [] }), 'at least one issuer'],
  [guarded({ authorizationServers: 'https://login.example' }), 'at least one issuer'],
  [guarded({ identify: () => null }), 'no option "identify"'],
  [guarded({ requireScopes: ['mcp'] }), 'no option "requireScopes"'],
  [guarded({ allowAnonymus: true }), 'no option "allowAnonymus"'],
  [guarded({ scopes: ['a"\r\nb'] }), 'without spaces, quotes'],
  [guarded({ impliedScopes: { admin: 'write' } }), 'auth.impliedScopes'],
  [guarded({ impliedScopes: ['admin'] }), 'auth.impliedScopes'],
])('a mistake in the options stops the start (%#)', async (options, message) => {
  await expect(FASTIFY.start({ server: createServer(), ...options })).rejects.toThrow(message);
});
