import { describe, expect, test } from 'vitest';
import { HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { freePort, programPath } from '@mcp-mount/test-support/programs';
import { as, createServer, guarded, whoami } from '@mcp-mount/test-support/callers';
import { RESOURCE } from '@mcp-mount/test-support/issuer';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';
const get = (url, headers) => fetchHttp(url, { method: 'GET', headers });

/** The document that a client finds by following the challenge. */
async function discover(url, headers) {
  const { challenge } = await whoami(url, headers);
  return (await get(/resource_metadata="([^"]+)"/.exec(challenge)[1])).body;
}

describe.each(HTTP_HOSTS)('the resource metadata on $name', ({ name, start }) => {
  const serve = (options, auth) => start({ server: createServer(), ...guarded(auth), ...options });

  test('is public, at the root of the host and below the mount', async () => {
    const { url, port } = await serve({}, { scopes: ['books:read'], requiredScopes: ['mcp'] });
    const root = `http://127.0.0.1:${port}${WELL_KNOWN}`;
    for (const place of [url + WELL_KNOWN, `${root}/mcp`, root]) {
      const { body, headers } = await get(place, { origin: 'https://chat.example' });
      expect(headers['access-control-allow-origin']).toBe('*');
      expect(body).toEqual({
        resource: RESOURCE,
        authorization_servers: ['https://login.example'],
        scopes_supported: ['books:read', 'mcp'],
        bearer_methods_supported: ['header'],
      });
      expect((await fetch(place, { method: 'OPTIONS' })).status).toBe(204);
    }
  });

  test.each([
    { prefix: '/api/v1', path: '/mcp', tail: '/api/v1/mcp' },
    { prefix: '/api', path: '/', tail: '/api' },
    { path: '/', tail: '' },
    { path: '/mcp', tail: '/mcp/' },
  ])('is where the challenge says, for an endpoint at "$tail"', async ({ tail, ...options }) => {
    const port = await freePort();
    const publicUrl = `http://127.0.0.1:${port}${tail}`;
    await serve({ ...options, port, publicUrl });
    expect((await discover(publicUrl)).resource).toBe(publicUrl);
  });

  test('is named by publicUrl, whatever the headers say', async () => {
    const { url } = await serve();
    const { challenge } = await whoami(url, {
      'x-forwarded-host': 'other.example',
      'x-forwarded-proto': 'http',
    });
    expect(challenge).toBe(`Bearer resource_metadata="${RESOURCE}${WELL_KNOWN}"`);
  });

  test('is absent without bearer tokens', async () => {
    const { url } = await serve({ auth: { identify: () => null } });
    expect((await get(url + WELL_KNOWN)).status).toBe(404);
  });

  test.skipIf(!programPath('nginx'))(
    `is found behind an nginx that passes one path to ${name}, rewritten`,
    async () => {
      const port = await freePort();
      const publicUrl = `http://127.0.0.1:${port}/shop/mcp`;
      const site = await serve({ prefix: '/internal', publicUrl });
      await startNginx(
        () => `server { listen 127.0.0.1:${port}; location /shop/mcp { proxy_pass ${site.url}; } }`,
        port,
      );
      expect((await discover(publicUrl)).resource).toBe(publicUrl);
      expect((await whoami(publicUrl, as({ subject: 'ada' }))).caller.subject).toBe('ada');
    },
  );
});
