import { once } from 'node:events';
import { request } from 'node:http';
import { InsufficientScopeError } from 'mcp-mount';
import { jwtVerifier } from 'mcp-mount/auth';
import { describe, expect, test } from 'vitest';
import { EXPRESS, FASTIFY, FETCH, HTTP_HOSTS, WRITERS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import {
  as,
  bearer,
  createServer,
  guarded,
  METADATA_URL,
  outcomeOf,
  whoami,
} from '@mcp-mount/test-support/callers';
import { startIssuer } from '@mcp-mount/test-support/issuer';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';
const APP = 'https://app.example';
const get = (url, headers) => fetchHttp(url, { method: 'GET', headers });
const headerOf = ({ headers }, name) => headers.get?.(name) ?? headers[name];

describe.each(HTTP_HOSTS)('on $name', (host) => {
  async function serve(options, auth) {
    const site = await host.start({
      server: createServer({ logger: recordingLogger() }),
      ...guarded(auth),
      ...options,
    });
    return { ...site, at: (path) => `http://127.0.0.1:${site.port}${path}` };
  }

  describe.each([
    { where: 'path', path: '/t/:tenant/mcp' },
    { where: 'prefix', prefix: '/t/:tenant' },
  ])('a tenant in the $where', ({ where: _where, ...place }) => {
    const byPath = { ...place, publicUrl: `${APP}/t/:tenant/mcp` };

    test('fills the challenge and the metadata, where it stays text', async () => {
      const { at } = await serve(byPath);
      for (const tenant of ['acme', 'a", error="x\r\n\\', 'é/../b', ':tenant']) {
        const path = `/t/${encodeURIComponent(tenant)}/mcp`;
        expect((await whoami(at(path))).challenge).toBe(
          `Bearer resource_metadata="${APP}${path}${WELL_KNOWN}"`,
        );
        expect((await get(at(path + WELL_KNOWN))).body.resource).toBe(APP + path);
      }
    });

    test('refuses a caller of another tenant, and one without a tenant', async () => {
      const { at } = await serve(byPath);
      const ask = (tenant) => whoami(at('/t/7/mcp'), as({ subject: 'ada', tenant }));
      expect((await ask(7)).caller.tenant).toBe('7');
      expect(await ask('globex')).toMatchObject({ status: 403, challenge: undefined });
      for (const none of [undefined, null])
        expect(await ask(none)).toMatchObject({
          status: 403,
          text: expect.stringContaining('has no tenant'),
        });
    });
  });

  test("a token for one tenant's URL is refused at another's", async () => {
    const issuer = await startIssuer();
    const options = { path: '/t/:tenant/mcp', publicUrl: `${APP}/t/:tenant/mcp` };
    const { at, port } = await serve(options, {
      verify: jwtVerifier({ ...issuer.options, tenantClaim: 'org' }),
    });
    const token = bearer(await issuer.sign({ aud: `${APP}/t/acme/mcp`, org: 'acme' }));
    expect((await whoami(at('/t/acme/mcp'), token)).status).toBe(200);
    expect((await whoami(at('/t/globex/mcp'), token)).status).toBe(401);
    expect((await get(at(`${WELL_KNOWN}/t/globex/mcp`))).body.resource).toBe(`${APP}/t/globex/mcp`);

    // A dot segment would make the URL that of another resource.
    const parent = bearer(await issuer.sign({ aud: `${APP}/mcp` }));
    for (const tenant of ['..', '%2e%2E', '', '%zz']) {
      expect([400, 404]).toContain(await statusOf(port, `/t/${tenant}/mcp`, parent));
    }
  });

  test('identify is held to the tenant of the path too', async () => {
    const auth = { identify: () => ({ subject: 'ada', tenant: 'acme' }) };
    const { at } = await serve({ path: '/:tenant/mcp', publicUrl: undefined, auth });
    expect([(await whoami(at('/acme/mcp'))).status, (await whoami(at('/globex/mcp'))).status]).toEqual([
      200, 403,
    ]);
  });

  test('a function names the URL, whose host must be allowed', async () => {
    const publicUrl = (request) =>
      `https://${headerOf(request, 'x-forwarded-host') ?? headerOf(request, 'host')}/mcp`;
    const verify = (token, { resource, request }) =>
      token === resource ? { subject: headerOf(request, 'host') } : null;
    const { url, at } = await serve({ publicUrl, allowedHosts: ['*.app.example'] }, { verify });
    const acme = { host: 'acme.app.example', ...bearer('https://acme.app.example/mcp') };

    expect((await whoami(url, acme)).caller.subject).toBe('acme.app.example');
    expect(await whoami(url, { ...acme, host: 'globex.app.example' })).toMatchObject({
      status: 401,
      challenge: expect.stringContaining(`"https://globex.app.example/mcp${WELL_KNOWN}"`),
    });
    for (const place of [url + WELL_KNOWN, at(`${WELL_KNOWN}/mcp`)]) {
      expect((await get(place, acme)).body.resource).toBe('https://acme.app.example/mcp');
      expect((await get(place, { host: 'other.example' })).status).toBe(403);
    }
    for (const name of ['app.example', 'a.b.app.example', 'acmeapp.example']) {
      expect((await whoami(url, { ...acme, host: name })).status).toBe(403);
    }
    for (const name of ['other.example', 'a"b.app.example']) {
      expect(await whoami(url, { ...acme, 'x-forwarded-host': name })).toMatchObject({
        status: 403,
        challenge: undefined,
      });
    }
    expect((await whoami(url, { ...acme, origin: 'https://acme.app.example' })).status).toBe(200);
    expect((await whoami(url, { ...acme, origin: 'https://globex.app.example' })).status).toBe(403);
  });

  test.each([
    [{ publicUrl: `${APP}/t/:tenant/mcp` }, 'has the segment :tenant'],
    [{ publicUrl: () => 'no URL' }, 'function must give'],
  ])('a publicUrl that cannot be worked out lets nobody in (%#)', async (options, cause) => {
    const { status, text } = await whoami((await serve(options)).url, as({ subject: 'ada' }));
    expect([status, text]).toEqual([500, expect.stringContaining(cause)]);
  });
});

/** Sends the path as it is, where a URL would resolve its dot segments. */
async function statusOf(port, path, headers) {
  const [response] = await once(
    request({ host: '127.0.0.1', port, path, headers, agent: false }).end(),
    'response',
  );
  return response.resume().statusCode;
}

test("Express's identify can read the parameters of the mount point and of the path", async () => {
  const auth = {
    identify: ({ params }) => ({ subject: `${params.region} ${params.tenant}`, tenant: 'acme' }),
  };
  const { port } = await EXPRESS.start({
    server: createServer(),
    prefix: '/:region',
    path: '/:tenant/mcp',
    auth,
  });
  expect((await whoami(`http://127.0.0.1:${port}/eu/acme/mcp`)).caller.subject).toBe('eu acme');
});

test.each([
  [{ title: 'The Shop' }, {}, 'The Shop'],
  [{ title: 'The Shop' }, { resourceName: 'Orders' }, 'Orders'],
])('resource_name comes from %j and %j', async (serverOptions, auth, name) => {
  const { url } = await FETCH.start({ server: createServer(serverOptions), ...guarded(auth) });
  expect((await get(url + WELL_KNOWN)).body.resource_name).toBe(name);
});

function createShop() {
  const server = createServer();
  server.tool('order', { scopes: ['books:write'] }, () => 'Ordered.');
  server.tool('refund', {}, () => Promise.reject(new InsufficientScopeError(['books:write'])));
  server.tool('export', { scopes: ['api://shop/export'] }, () => 'Exported.');
  return server;
}

describe.each(WRITERS)('beside verify on $name', (host) => {
  test.each(ERAS)(
    'allowAnonymous lets in a caller without a token, until a scope is needed, in %s',
    async (era) => {
      const site = await host.start({ server: createShop(), ...guarded({ allowAnonymous: true }) });
      expect((await whoami(site.url)).caller).toBeNull();
      expect((await whoami(site.url, bearer('bad'))).status).toBe(401);
      const client = await site.connect({ era });
      for (const name of ['order', 'refund']) {
        expect(await outcomeOf(client, 'tools/call', { name })).toMatchObject({
          status: 401,
          challenge: `Bearer scope="books:write", resource_metadata="${METADATA_URL}"`,
        });
      }
    },
  );
});

test.each([
  [LEGACY, 'order', ['books:read'], 'books:read books:write'],
  [LEGACY, 'refund', ['books:read'], 'books:read books:write'],
  [LEGACY, 'order', ['staff', 'a"b', 'é'], 'staff books:write'],
  [LEGACY, 'order', ['a', 'x'.repeat(1997), 'b'], `a ${'x'.repeat(1997)} books:write`],
  [LEGACY, 'export', ['read', 'api://shop/read'], 'api://shop/read api://shop/export'],
  [MODERN, 'order', ['books:read'], 'books:write'],
])('the 403 names the scopes that its client would otherwise lose (%#)', async (era, name, scopes, named) => {
  const site = await FASTIFY.start({
    server: createShop(),
    ...guarded({ impliedScopes: { staff: ['inner'] } }),
  });
  const client = await site.connect({ era, headers: as({ subject: 'ada', scopes }) });
  const { status, challenge } = await outcomeOf(client, 'tools/call', { name });
  expect([status, / scope="([^"]*)"/.exec(challenge)[1]]).toEqual([403, named]);
});
