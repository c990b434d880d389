import { readFileSync } from 'node:fs';
import { auth } from '@modelcontextprotocol/client';
import { auth as auth1 } from '@modelcontextprotocol/sdk/client/auth.js';
import Fastify from 'fastify';
import { memoryBackend } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { appLogin } from 'mcp-mount/login';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createServer, whoami } from '@mcp-mount/test-support/callers';
import { EXPRESS, EXPRESS_HOSTS, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { freePort, programPath } from '@mcp-mount/test-support/programs';
import {
  answerIn,
  authorize,
  call,
  exchange,
  getCode,
  newClient,
  press,
  REDIRECT_URI,
  refresh,
  send,
  signIn,
  statusOf,
} from '@mcp-mount/test-support/login/flow';
import { oauthProvider } from '@mcp-mount/test-support/oauth-provider';
import { ADA, identify, loginUrl, recheck, startShop } from '@mcp-mount/test-support/login/shop';

const NAMES = ['oauth-authorization-server', 'openid-configuration'];
const BARE_ROOT = '/.well-known/oauth-authorization-server';
const placesOf = (path) =>
  NAMES.flatMap((name) => [`/.well-known/${name}${path}`, `${path}/.well-known/${name}`]);

async function expectMetadata(shop, places) {
  for (const place of places) {
    const { body } = await send(shop, place, { headers: { 'x-forwarded-host': 'evil.example' } });
    expect([place, body?.issuer, body?.token_endpoint]).toEqual([
      place,
      shop.resource,
      `${shop.resource}/oauth/token`,
    ]);
  }
}

describe.each(HTTP_HOSTS)('on $name', (host) => {
  test('a 401 leads to the authorization server, which is at each well-known place', async () => {
    const shop = await startShop({ host });
    const { challenge } = await whoami(shop.url);
    expect(challenge).toContain('scope="books:read books:write"');
    const { body } = await send(shop, /resource_metadata="(.+?)"/.exec(challenge)[1]);
    expect(body).toMatchObject({ resource: shop.resource, authorization_servers: [shop.resource] });
    await expectMetadata(shop, placesOf('/mcp'));
  });

  test('a client of 2025-03-26 finds it at the bare root, unless the path names a tenant', async () => {
    const shop = await startShop({ host });
    await expectMetadata(shop, [BARE_ROOT]);
    for (const other of ['/.well-known/openid-configuration', `${BARE_ROOT}s`])
      expect((await send(shop, other)).status).toBe(404);
    const mount = { path: '/t/:tenant/mcp', publicUrl: 'https://shop.example/t/:tenant/mcp' };
    expect((await send(await startShop({ host, mount }), BARE_ROOT)).status).toBe(404);
  });

  test('a page of any origin can call what a client needs, but not read the consent page', async () => {
    const shop = await startShop({ host });
    const headers = { origin: 'https://inspector.example', 'access-control-request-method': 'POST' };
    for (const path of [
      ...placesOf('/mcp'),
      '/mcp/oauth/token',
      '/mcp/oauth/register',
      '/mcp/oauth/revoke',
    ]) {
      const preflight = await send(shop, path, { method: 'OPTIONS', headers });
      expect([path, preflight.status, preflight.headers['access-control-allow-origin']]).toEqual([
        path,
        204,
        '*',
      ]);
    }
    const clientId = await newClient(shop);
    const token = await exchange(shop, clientId, await getCode(shop, clientId), { headers });
    expect([token.status, token.headers['access-control-allow-origin']]).toEqual([200, '*']);
    expect((await authorize(shop, clientId, { headers })).headers).not.toHaveProperty(
      'access-control-allow-origin',
    );
  });

  test('a foreign Host, a wrong method and a large body are refused', async () => {
    const shop = await startShop({ host });
    const statusAt = async (options) => (await send(shop, '/mcp/oauth/token', options)).status;
    expect(await statusAt({ form: {}, headers: { host: 'evil.example' } })).toBe(403);
    expect(await statusAt({ method: 'GET' })).toBe(405);
    expect(await statusAt({ json: { grant_type: 'refresh_token' } })).toBe(400);
    expect(await statusAt({ form: { code: 'x'.repeat(70_000) } })).toBe(413);
  });

  test('the endpoint may be the root of its host', async () => {
    const shop = await startShop({ host, mount: { path: '/', publicUrl: 'https://mcp.shop.example' } });
    await expectMetadata(shop, placesOf(''));
    expect(await statusOf(shop, await signIn(shop))).toBe(200);
  });

  test('it works under a prefix', async () => {
    const shop = await startShop({
      host,
      mount: { prefix: '/api', publicUrl: 'https://shop.example/api/mcp' },
    });
    // Express shows a middleware nothing outside its mount point.
    const reachable = (place) => place.startsWith('/api') || !EXPRESS_HOSTS.includes(host);
    await expectMetadata(shop, [...placesOf('/api/mcp'), BARE_ROOT].filter(reachable));
    expect(await statusOf(shop, await signIn(shop))).toBe(200);
  });

  describe("at each tenant's URL", () => {
    async function startTenants() {
      const shop = await startShop({
        host,
        mount: { path: '/t/:tenant/mcp', publicUrl: 'https://shop.example/t/:tenant/mcp' },
      });
      return ['acme', 'globex'].map((tenant) => ({
        ...shop,
        url: shop.url.replace(':tenant', tenant),
        resource: shop.resource.replace(':tenant', tenant),
        user: { ...ADA, tenant },
      }));
    }

    test('there is an issuer of its own, also for requests at one time', async () => {
      const tenants = await startTenants();
      const signIns = tenants.map(async (shop) => {
        const { user } = shop;
        await expectMetadata(shop, placesOf(`/t/${user.tenant}/mcp`));
        const clientId = await newClient(shop);
        const answer = answerIn(
          await press(shop, await authorize(shop, clientId, { user }), 'allow', { user }),
        );
        const { caller } = await call(shop, (await exchange(shop, clientId, answer.code)).body);
        return [answer.iss, caller.tenant];
      });
      expect(await Promise.all(signIns)).toEqual(
        tenants.map(({ resource, user }) => [resource, user.tenant]),
      );
    });

    test("nothing of another tenant's works", async () => {
      const [acme, globex] = await startTenants();
      const { user } = acme;
      const tokens = await signIn(acme, { user });
      const clientId = tokens.client_id;
      expect(await statusOf(globex, tokens)).toBe(401);
      expect((await refresh(globex, tokens)).error).toBe('invalid_grant');
      expect((await exchange(globex, clientId, await getCode(acme, clientId, { user }))).status).toBe(400);
      for (const stranger of [user, ADA]) {
        expect(await authorize(globex, clientId, { user: stranger })).toMatchObject({
          status: 403,
          text: expect.stringContaining('not part of this workspace'),
        });
      }

      const page = await authorize(acme, clientId, { user });
      const moved = { text: page.text.replace('/t/acme/', '/t/globex/') };
      expect((await press(globex, moved, 'allow', { user: globex.user })).status).toBe(400);
    });
  });
});

test('with a host for each tenant, a token works only at its own', async () => {
  const publicUrl = ({ headers }) => `https://${headers.host}/mcp`;
  const shop = await startShop({ mount: { publicUrl, allowedHosts: ['*.shop.example'] } });
  const [acme, globex] = ['acme', 'globex'].map((name) => ({
    ...shop,
    resource: `https://${name}.shop.example/mcp`,
    headers: { host: `${name}.shop.example` },
  }));
  await expectMetadata(acme, [...placesOf('/mcp'), BARE_ROOT]);
  const tokens = await signIn(acme);
  expect([await statusOf(acme, tokens), await statusOf(globex, tokens)]).toEqual([200, 401]);
});

test('a Fastify app with two mounts can still declare the bare root for itself', async () => {
  const app = Fastify();
  onTestFinished(() => app.close());
  for (const path of ['/mcp', '/admin/mcp']) {
    const auth = appLogin({ identify, loginUrl, recheck });
    const server = createServer({ logger: recordingLogger(), backend: memoryBackend() });
    await app.register(mcpPlugin, { server, path, publicUrl: `https://shop.example${path}`, auth });
  }
  app.get(BARE_ROOT, () => 'its own');
  expect((await app.inject(BARE_ROOT)).body).toBe('its own');
});

test('the metadata says what clients check before they begin', async () => {
  const shop = await startShop();
  const { body } = await send(shop, '/.well-known/oauth-authorization-server/mcp');
  expect(body).toMatchObject({
    code_challenge_methods_supported: ['S256'],
    client_id_metadata_document_supported: true,
    token_endpoint_auth_methods_supported: expect.arrayContaining(['none']),
    authorization_response_iss_parameter_supported: true,
    scopes_supported: ['books:read', 'books:write'],
  });
  expect((await send(shop, body.jwks_uri)).body).toEqual({ keys: [] });
});

describe.skipIf(!programPath('nginx')).each([
  ['2.x', auth],
  ['1.x', auth1],
])('the official %s client signs in behind an nginx', (_name, run) => {
  async function expectSignIn(serverUrl, resourceMetadataUrl) {
    const outside = { url: serverUrl, resource: serverUrl };
    const provider = oauthProvider(REDIRECT_URI);
    await run(provider, { serverUrl, resourceMetadataUrl });
    const page = await send(outside, provider.visits[0], { user: ADA });
    const { code, iss } = answerIn(await press(outside, page, 'allow'));
    await run(provider, { serverUrl, resourceMetadataUrl, authorizationCode: code, iss });
    expect((await call(outside, provider.tokens())).caller).toMatchObject(ADA);
  }

  const namedIn401 = async (url) =>
    new URL(/resource_metadata="(.+?)"/.exec((await whoami(url)).challenge)[1]);

  test('that passes only one path, and strips it', async () => {
    const port = await freePort();
    const serverUrl = `http://127.0.0.1:${port}/shop/mcp`;
    const shop = await startShop({ mount: { publicUrl: serverUrl } });
    const location = `location /shop/ { proxy_pass http://127.0.0.1:${shop.port}/; } location / { return 404; }`;
    await startNginx(() => `server { listen 127.0.0.1:${port}; ${location} }`, port);
    await expectSignIn(serverUrl, await namedIn401(serverUrl));
  });

  test("with the manual's lines, beside a catch-all page and a rule that denies dot-files", async () => {
    const manual = readFileSync(new URL('../../../docs/auth.md', import.meta.url), 'utf8');
    const port = await freePort();
    const serverUrl = `http://127.0.0.1:${port}/api/mcp`;
    // Below a mount point, Express cannot serve the root of the host itself.
    const seen = vi.fn(identify);
    const shop = await startShop({
      host: EXPRESS,
      identify: seen,
      mount: { prefix: '/api', publicUrl: serverUrl },
    });
    const lines = /^```nginx\n([^]*?)^```$/m.exec(manual)[1].replaceAll('/mcp', '/api/mcp');
    const own = String.raw`location ~ /\. { deny all; } location / { return 200 "<!doctype html>"; }`;
    const server = `server { listen 127.0.0.1:${port}; ${own}\n${lines.replaceAll(':3000', `:${shop.port}`)} }`;
    await startNginx(() => server, port);

    await expectSignIn(serverUrl, await namedIn401(serverUrl));
    await expectSignIn(serverUrl);
    const outside = { url: serverUrl, resource: serverUrl };
    await expectMetadata(outside, [BARE_ROOT, ...placesOf('/api/mcp')]);
    expect(seen.mock.lastCall[0].headers['x-forwarded-for']).toBe('127.0.0.1');
    const long = await authorize(outside, await newClient(outside), { user: null, state: 's'.repeat(4000) });
    expect(long.status).toBe(303);
    expect((await send(outside, '/.env')).status).toBe(403);
  });
});
