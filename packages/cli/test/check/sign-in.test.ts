import { memoryBackend } from 'mcp-mount';
import { jwtVerifier } from 'mcp-mount/auth';
import { appLogin } from 'mcp-mount/login';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { startAuthorizationServer } from '@mcp-mount/test-support/authorization-server';
import { WRITERS } from '@mcp-mount/test-support/hosts';
import { startIssuer } from '@mcp-mount/test-support/issuer';
import { freePort, programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { signIn } from '@mcp-mount/test-support/login/flow';
import { ADA, identify, loginUrl, recheck } from '@mcp-mount/test-support/login/shop';
import {
  check,
  CLEAN,
  createShop,
  deploy,
  DOCUMENTED,
  DOCUMENTED_WHOLE,
  matching,
  PASS,
  serve,
} from './support.js';

const KEY = 'an-api-key-of-ada';
const verify = (token) => (token === KEY ? ADA : null);
const login = (options) => ({ auth: appLogin({ identify, loginUrl, recheck, ...options }) });
const CATCH_ALL = 'location / { default_type text/html; return 200 "<!doctype html>"; }';
const NO_DOT_FILES = String.raw`location ~ /\. { deny all; }`;
const SKIPPED = /^Skipped both eras, streams, replicas and tools.*Give --token/;

async function tokenAt(url, user) {
  return (await signIn({ url, resource: url }, { user })).access_token;
}

/** An issuer that serves only its metadata, at OpenID's place. */
async function issuerWith(metadata) {
  const issuer = await serve((request, response) => {
    const usual = {
      issuer,
      code_challenge_methods_supported: ['S256'],
      registration_endpoint: `${issuer}/register`,
    };
    response.statusCode = request.url.includes('openid') ? 200 : 403;
    response.end(JSON.stringify({ ...usual, ...metadata }));
  });
  return issuer;
}

test.each(WRITERS)('appLogin on $name, with no proxy, gets no error', async (host) => {
  const port = await freePort();
  const publicUrl = `http://127.0.0.1:${port}/mcp`;
  await host.start({ server: createShop(), port, publicUrl, ...login() });
  expect(await check(publicUrl, ['--token', await tokenAt(publicUrl)])).toEqual(CLEAN);
});

describe.skipIf(!programPath('nginx'))('a sound deployment gets no error', () => {
  test('with no auth, beside a catch-all page', async () => {
    const { url } = await deploy({ locations: `location /mcp { ${PASS} } ${CATCH_ALL}` });
    expect(await check(url)).toEqual(CLEAN);
  });

  test('with API keys only, and without a token it says what it skipped', async () => {
    const locations = `location /mcp { ${PASS} } ${CATCH_ALL}`;
    const { url } = await deploy({ locations, mount: () => ({ auth: { verify } }) });
    expect(await check(url, ['--token', KEY])).toEqual(CLEAN);
    expect(await check(url)).toEqual({ errors: [], warnings: matching(SKIPPED) });
  });

  test('with a JWT issuer, which never sees the token', async () => {
    const [keys, seen] = [await startIssuer(), []];
    const issuer = await serve((request, response) => {
      seen.push(request.headers.authorization);
      const metadata = {
        issuer,
        code_challenge_methods_supported: ['S256'],
        client_id_metadata_document_supported: true,
      };
      response.end(JSON.stringify(metadata));
    });
    const auth = { verify: jwtVerifier(keys.options), authorizationServers: [issuer] };
    const { url } = await deploy({ locations: `location /mcp { ${PASS} }`, mount: () => ({ auth }) });
    expect(await check(url, ['--token', await keys.sign({ aud: url })])).toEqual(CLEAN);
    expect(seen).toEqual([undefined]);
  });

  test('with a real OpenID provider', async () => {
    const { issuer } = await startAuthorizationServer([]);
    const { url } = await deploy({ mount: () => ({ auth: { verify, authorizationServers: [issuer] } }) });
    expect(await check(url, ['--token', KEY])).toEqual(CLEAN);
  });

  test("with appLogin and the manual's whole config", async () => {
    const locations = `${NO_DOT_FILES} ${CATCH_ALL} ${DOCUMENTED_WHOLE}`;
    const { url } = await deploy({ locations, mount: () => login() });
    expect(await check(url, ['--token', await tokenAt(url)])).toEqual(CLEAN);
  });

  test("with the manual's whole config, while one replica answers 503 as in a drain", async () => {
    const hooks = [async () => {}, async (_request, reply) => reply.code(503).send()];
    const mount = () => ({ ...login(), before: (app) => app.addHook('onRequest', hooks.pop()) });
    const { url } = await deploy({ locations: DOCUMENTED_WHOLE, replicas: 2, mount });
    const statuses = {
      '/.well-known/oauth-authorization-server/mcp': 200,
      '/.well-known/openid-configuration/mcp': 200,
      '/mcp/files/unknown': 404,
    };
    for (const [path, status] of Object.entries(statuses))
      for (const _replica of [1, 2]) expect((await fetch(new URL(path, url))).status, path).toBe(status);
  });

  test("with appLogin and the manual's lines, and it calls no tool and registers no client", async () => {
    const seen = [];
    const before = (app) =>
      app.addHook('preHandler', async ({ method, url, body, headers }) => {
        seen.push(`${method} ${url} ${body?.method ?? ''}${headers.authorization ? ' with token' : ''}`);
      });
    const locations = `${NO_DOT_FILES} ${CATCH_ALL} ${DOCUMENTED}`;
    const { url } = await deploy({ locations, mount: () => ({ ...login(), before }) });
    const token = await tokenAt(url);
    seen.length = 0;

    expect(await check(`${url}/?from=docs`, ['--token', token])).toEqual(CLEAN);
    expect(seen).toContain('POST /mcp/?from=docs tools/list with token');
    expect(
      seen.filter((line) => /tools\/call|POST.*register|^\S+ \/mcp\/[^?].* with token/.test(line)),
    ).toEqual([]);
    expect(await check(url)).toEqual({ errors: [], warnings: matching(SKIPPED) });
  });

  test.skipIf(!programPath('redis-server'))("at a tenant's URL, on three replicas", async () => {
    const redis = await startRedis();
    const mount = (url) => ({
      ...login(),
      server: createShop({ backend: redisBackend({ url: redis.url }) }),
      path: '/t/:tenant/mcp',
      publicUrl: url.replace('acme', ':tenant'),
    });
    const { url } = await deploy({ path: '/t/acme/mcp', replicas: 3, mount });
    const token = await tokenAt(url, { ...ADA, tenant: 'acme' });
    expect(await check(url, ['--token', token])).toEqual(CLEAN);
  });
});

describe.skipIf(!programPath('nginx'))('sign-in is an error with', () => {
  const MOUNT = `location /mcp { ${PASS} }`;
  const ALL = `location / { ${PASS} }`;

  test.each([
    [
      'a catch-all page',
      `${MOUNT} ${CATCH_ALL}`,
      /oauth-authorization-server\/mcp answers 200 with a web page.*catch-all/,
    ],
    ['a redirect to a page', `${MOUNT} location /.well-known { return 302 /; } ${CATCH_ALL}`, /web page/],
    [
      'denied dot-files',
      `${ALL} ${NO_DOT_FILES}`,
      /mcp\/\.well-known\S+ answers 403.*dot-files.*location \^~ \/mcp /,
    ],
    [
      'dot-files denied at the root',
      `location ^~ /mcp { ${PASS} } ${NO_DOT_FILES}`,
      /dot-files.*\^~ \/\.well-known/,
    ],
    ['only the exact path passed', `location = /mcp { ${PASS} }`, /answers 404.*location \^~ \/mcp /],
    [
      'a blocked /oauth/',
      `${ALL} location ~ /oauth/ { deny all; }`,
      /oauth\/authorize answers 403.*blocks it/,
    ],
    [
      'a blocked token endpoint',
      `${ALL} location ~ /oauth/token { return 404; }`,
      /oauth\/token answers 404/,
    ],
    [
      'blocked registration',
      `${ALL} location ~ /oauth/register { deny all; }`,
      /oauth\/register answers 403/,
    ],
    ['no challenge', `location / { ${PASS} proxy_hide_header WWW-Authenticate; }`, /header WWW-Authenticate/],
    ["the upstream's name as Host", 'location / { proxy_pass http://shop; }', /Host to "shop".*Host \$host;/],
  ])('%s', async (_name, locations, pattern) => {
    const { url } = await deploy({ locations, mount: () => login() });
    expect((await check(url)).errors).toContainEqual(expect.stringMatching(pattern));
  });

  test('a catch-all page, also where anonymous callers get in', async () => {
    const { url } = await deploy({
      locations: `${MOUNT} ${CATCH_ALL}`,
      mount: () => login({ allowAnonymous: true }),
    });
    expect(await check(url)).toEqual({
      errors: matching(/catch-all/, /catch-all/),
      warnings: matching(/^Skipped the tools that only/),
    });
  });

  test('a catch-all page and denied dot-files, until the lines of the findings are added', async () => {
    let [locations, errors] = [`${MOUNT} ${CATCH_ALL} ${NO_DOT_FILES}`, []];
    const rounds = [];
    do {
      const lines = errors.map((error) => error.split('In nginx: ')[1].replace('YOUR_APP', 'shop'));
      locations = (locations + lines.join(' ')).replace(
        lines.some((line) => line.includes('^~ /mcp ')) ? MOUNT : '',
        '',
      );
      ({ errors } = await check((await deploy({ locations, mount: () => login() })).url));
    } while (rounds.push(errors.length) < 5 && errors.length > 0);
    expect(rounds).toEqual([1, 2, 0]);
  });

  test.each([
    ['scheme', (url) => url.replace('http:', 'https:')],
    ['host', (url) => url.replace('127.0.0.1', 'localhost')],
    ['path', (url) => url.replace('/mcp', '/api/mcp')],
  ])('another %s in publicUrl', async (_name, change) => {
    const mount = (url) => ({
      ...login(),
      server: createShop({ backend: memoryBackend() }),
      publicUrl: change(url),
    });
    const { url } = await deploy({ mount });
    expect((await check(url)).errors).toEqual(matching(`calls itself "${change(url)}".*publicUrl: '${url}'`));
  });

  test.each([
    ['no S256', { code_challenge_methods_supported: ['plain'] }, /does not list S256.*appLogin/],
    ['no PKCE', { code_challenge_methods_supported: undefined }, /does not list S256/],
    ['another name', { issuer: 'http://127.0.0.1/realm' }, /calls itself "http:\/\/127.0.0.1\/realm"/],
    ['no metadata', { issuer: undefined }, /Check the issuer's URL/],
  ])('an issuer that has %s', async (_name, metadata, pattern) => {
    const authorizationServers = [await issuerWith(metadata)];
    const { url } = await deploy({ mount: () => ({ auth: { verify, authorizationServers } }) });
    expect((await check(url)).errors).toEqual(matching(pattern));
  });

  test('a token that is refused, or that the proxy drops', async () => {
    const mount = () => ({ auth: { verify } });
    const refused = await check((await deploy({ mount })).url, ['--token', 'an-old-key']);
    expect(refused.errors).toEqual(matching(/answers 401 to the token.*Give --token/));
    const { url } = await deploy({
      mount,
      locations: `location / { ${PASS} proxy_set_header Authorization ""; }`,
    });
    expect((await check(url, ['--token', KEY])).errors).toEqual(
      matching(/drops or changes the header Authorization/),
    );
  });
});

describe.skipIf(!programPath('nginx'))('sign-in is a warning with', () => {
  test('an issuer that takes no new clients', async () => {
    const authorizationServers = [await issuerWith({ registration_endpoint: undefined })];
    const { url } = await deploy({ mount: () => ({ auth: { verify, authorizationServers } }) });
    expect(await check(url, ['--token', KEY])).toEqual({
      errors: [],
      warnings: matching(/no client register itself/),
    });
  });

  test('a guard ahead of the mount', async () => {
    const guard = `if ($http_authorization != "Bearer ${KEY}") { return 401; }`;
    const { url } = await deploy({ locations: `location / { ${guard} ${PASS} }` });
    expect(await check(url, ['--token', KEY])).toEqual({
      errors: [],
      warnings: matching(/ahead of the mount/),
    });
  });
});
