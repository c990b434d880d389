import { UnsecuredJWT } from 'jose';
import { jwtVerifier } from 'mcp-mount/auth';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { bearer, createServer, guarded, whoami } from '@mcp-mount/test-support/callers';
import { makeKey, RESOURCE, secondsFromNow, startIssuer } from '@mcp-mount/test-support/issuer';

let issuer;
let verify;
const check = (token, resource = RESOURCE) => verify(token, { resource });
const passSeconds = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000);

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  issuer = await startIssuer();
  verify = jwtVerifier(issuer.options);
});
afterEach(() => vi.useRealTimers());

describe('a good token', () => {
  test('gives the caller', async () => {
    const exp = secondsFromNow(60);
    expect(await check(await issuer.sign({ exp, client_id: 'app', scope: 'a b', team: 'red' }))).toEqual({
      subject: 'ada',
      clientId: 'app',
      scopes: ['a', 'b'],
      expiresAt: exp,
      claims: expect.objectContaining({ team: 'red', aud: RESOURCE }),
    });
  });

  test.each([
    [
      { scp: ['a', 'b'], cid: 'app' },
      { scopes: ['a', 'b'], clientId: 'app' },
    ],
    [
      { scp: 'a  b', appid: 'app' },
      { scopes: ['a', 'b'], clientId: 'app' },
    ],
    [
      { scope: ['a', 7], azp: 'app' },
      { scopes: ['a'], clientId: 'app' },
    ],
    [{ scope: '' }, { scopes: [], clientId: undefined }],
    [{ sub: undefined, client_id: 'robot' }, { subject: 'robot' }],
    [{ aud: ['https://other.example', RESOURCE] }, { subject: 'ada' }],
    [{ aud: `${RESOURCE}/` }, { subject: 'ada' }],
    [{ aud: 'HTTPS://Shop.Example:443/mcp' }, { subject: 'ada' }],
  ])('may have the claims %j', async (claims, caller) => {
    expect(await check(await issuer.sign(claims))).toMatchObject(caller);
  });

  test.each(['RS256', 'PS256', 'ES384', 'EdDSA'])('may be signed with %s', async (alg) => {
    issuer.keys = [await makeKey('only', alg)];
    expect(await check(await issuer.sign())).toMatchObject({ subject: 'ada' });
  });

  test('may come from an issuer whose clock is a little ahead', async () => {
    expect(await check(await issuer.sign({ nbf: secondsFromNow(3) }))).toMatchObject({ subject: 'ada' });
  });

  test('may name no key, when several could have signed it', async () => {
    issuer.keys = [await makeKey(undefined), await makeKey(undefined)];
    expect(await check(await issuer.sign({}, issuer.keys[1]))).toMatchObject({ subject: 'ada' });
  });

  test('is for the audience option instead of the resource, where that is set', async () => {
    verify = jwtVerifier({ ...issuer.options, audience: ['api://shop', 'api://old'] });
    expect(await check(await issuer.sign({ aud: 'api://old' }))).toMatchObject({ subject: 'ada' });
    expect(await check(await issuer.sign())).toBeNull();
  });
});

describe('a bad token', () => {
  const sharedSecret = { alg: 'HS256', kid: 'first', privateKey: Buffer.alloc(32, 1) };
  const signed = (claims) => () => issuer.sign(claims());

  test.each([
    ['expired', signed(() => ({ exp: secondsFromNow(-60) })), 'It has expired.'],
    ['just expired', signed(() => ({ exp: secondsFromNow(0) })), 'It has expired.'],
    ['without expiry', signed(() => ({ exp: undefined })), 'It has no valid "exp" claim.'],
    ['not valid yet', signed(() => ({ nbf: secondsFromNow(60) })), 'It is not valid yet.'],
    ['of another issuer', signed(() => ({ iss: 'https://other.example' })), 'Its "iss" claim is not http'],
    ['for another resource', signed(() => ({ aud: 'https://shop.example' })), `does not hold ${RESOURCE}.`],
    ['for a path in capitals', signed(() => ({ aud: 'https://shop.example/MCP' })), 'does not hold'],
    ['for a path below', signed(() => ({ aud: [`${RESOURCE}/admin`, 7, 'shop'] })), 'does not hold'],
    ['without audience', signed(() => ({ aud: undefined })), `does not hold ${RESOURCE}.`],
    ['without subject', signed(() => ({ sub: undefined })), 'It has no "sub" claim.'],
    ['signed with another key', async () => issuer.sign({}, await makeKey('first')), "the issuer's keys"],
    ['naming an unknown key', async () => issuer.sign({}, await makeKey('other')), "the issuer's keys"],
    ['signed with a shared secret', () => issuer.sign({}, sharedSecret), 'asymmetric'],
    ['unsigned', () => new UnsecuredJWT({ sub: 'ada', aud: RESOURCE }).encode(), 'asymmetric'],
    ['cut short', async () => (await issuer.sign()).slice(0, -8), 'It is not'],
    ['opaque', () => 'opaque-token', 'It is not a JWT.'],
    ['of three parts that are not JSON', () => 'one.two.three', 'It is not a JWT.'],
  ])('%s gets 401, which says why', async (_name, makeToken, fault) => {
    const { url } = await FASTIFY.start({ server: createServer(), ...guarded({ verify }) });
    const token = await makeToken();
    const { status, challenge, body, text } = await whoami(url, bearer(token));
    expect([status, challenge]).toEqual([401, expect.stringContaining('error="invalid_token"')]);
    expect(body.error.message).toContain(fault);
    expect(text).not.toContain(token);
  });
});

describe('keys', () => {
  test('are fetched once for many tokens at a time', async () => {
    const tokens = await Promise.all(['a', 'b', 'c'].map((sub) => issuer.sign({ sub })));
    const callers = await Promise.all(tokens.map((token) => check(token)));
    expect([callers.map((caller) => caller.subject), issuer.fetches]).toEqual([['a', 'b', 'c'], 1]);
  });

  test('that are new work at once, and withdrawn ones stop', async () => {
    const [first] = issuer.keys;
    await check(await issuer.sign());
    for (const kid of ['second', 'third']) {
      issuer.keys = [await makeKey(kid)];
      expect(await check(await issuer.sign())).toMatchObject({ subject: 'ada' });
    }
    expect(await check(await issuer.sign({}, first))).toBeNull();
  });

  test('that are new work at once without ids too, and a forged token starts the pause', async () => {
    for (let rotation = 0; rotation < 3; rotation++) {
      issuer.keys = [await makeKey(undefined)];
      expect(await check(await issuer.sign())).toMatchObject({ subject: 'ada' });
    }
    const forged = await issuer.sign({}, await makeKey(undefined));
    expect([await check(forged), await check(forged), issuer.fetches]).toEqual([null, null, 4]);
  });

  test('are not fetched again for a bad signature under a known id', async () => {
    await check(await issuer.sign());
    expect([await check(await issuer.sign({}, await makeKey('first'))), issuer.fetches]).toEqual([null, 1]);
  });

  test('that are withdrawn end even a remembered token within 11 minutes', async () => {
    const token = await issuer.sign();
    await check(token);
    issuer.keys = [await makeKey('second')];
    passSeconds(599);
    expect(await check(token)).not.toBeNull();
    passSeconds(60);
    expect(await check(token)).toBeNull();
  });

  test('that do not exist are looked for once in five seconds', async () => {
    const stranger = await makeKey();
    for (const kid of ['a', 'b', 'c', 'd']) await check(await issuer.sign({}, { ...stranger, kid }));
    expect(issuer.fetches).toBe(1);
    issuer.keys = [await makeKey('second')];
    passSeconds(5);
    expect(await check(await issuer.sign())).toMatchObject({ subject: 'ada' });
  });

  test.each([
    ['an error', (response) => response.writeHead(500).end()],
    ['a page', (response) => response.end('<html>')],
    ['JSON without keys', (response) => response.end('{}')],
    ['nothing', (response) => response.destroy()],
  ])('from a server that answers with %s make it throw, until it is back', async (_name, answer) => {
    const token = await issuer.sign();
    issuer.answer = answer;
    await expect(check(token)).rejects.toThrow(`keys from ${issuer.options.jwksUrl}`);
    issuer.answer = undefined;
    expect(await check(token)).toMatchObject({ subject: 'ada' });
  });

  test('get 5 s to arrive', async () => {
    // Fake timers do not reach this signal, so the test ends the time itself.
    const timeUp = new AbortController();
    const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(timeUp.signal);
    onTestFinished(() => timeout.mockRestore());
    issuer.answer = () => timeUp.abort(new DOMException('The time is up.', 'TimeoutError'));
    await expect(check(await issuer.sign())).rejects.toThrow("Could not get the issuer's keys");
    expect(timeout.mock.calls).toEqual([[5000]]);
  });

  test('that are known work through an outage, which makes a new one throw', async () => {
    await check(await issuer.sign());
    await issuer.stop();
    await expect(check(await issuer.sign({}, await makeKey('second')))).rejects.toThrow('keys');
    expect(await check(await issuer.sign({ sub: 'bob' }))).toMatchObject({ subject: 'bob' });
  });
});

describe('a token that has passed', () => {
  test('is answered without waiting, by a caller that no handler can change', async () => {
    const token = await issuer.sign({ scope: 'a', roles: ['user'] });
    const caller = await check(token);
    expect(check(token)).toBe(caller);
    expect(() => caller.scopes.push('admin')).toThrow(TypeError);
    expect(() => caller.claims.roles.push('admin')).toThrow(TypeError);
  });

  test('ends when it expires', async () => {
    const token = await issuer.sign({ exp: secondsFromNow(10) });
    expect(await check(token)).not.toBeNull();
    passSeconds(10);
    expect(await check(token)).toBeNull();
  });

  test('is checked again after a minute', async () => {
    const token = await issuer.sign();
    const caller = await check(token);
    vi.setSystemTime(Date.now() + 59_999);
    expect(await check(token)).toBe(caller);
    vi.setSystemTime(Date.now() + 1);
    const again = await check(token);
    expect([again === caller, again]).toEqual([false, caller]);
  });

  test('does not pass for another resource', async () => {
    const token = await issuer.sign();
    await check(token);
    expect(await check(token, 'https://shop.example/admin')).toBeNull();
  });

  test('is forgotten when newer ones fill the cache', async () => {
    const padding = 'x'.repeat(1024 * 1024);
    const oldest = await issuer.sign({ padding });
    const caller = await check(oldest);
    for (let jti = 0; jti < 12; jti++) await check(await issuer.sign({ padding, jti: String(jti) }));
    expect((await check(oldest)) === caller).toBe(false);
  });
});

test.each([
  [{ issuer: undefined }, 'needs issuer'],
  [{ jwksUrl: undefined }, 'needs jwksUrl'],
  [{ jwksUrl: 'login.example/jwks' }, 'needs jwksUrl'],
  [{ audience: [] }, 'audience must be'],
  [{ audience: '' }, 'audience must be'],
  [{ audiences: ['a'] }, 'no option "audiences"'],
])('the options %o are refused', (options, message) => {
  expect(() => jwtVerifier({ ...issuer.options, ...options })).toThrow(message);
});
