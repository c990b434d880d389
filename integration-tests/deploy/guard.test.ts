import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FETCH, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { echo } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

describe.each(HTTP_HOSTS)('on $name', (host) => {
  let url;
  beforeSuite(async () => {
    const allowedOrigins = ['https://App.example:443/', 'chrome-extension://abc'];
    ({ url } = await host.start({ server: createServer(), allowedHosts: ['Shop.example'], allowedOrigins }));
  });

  test.each([
    'localhost',
    'LOCALHOST:1',
    '127.0.0.1:8080',
    '[::1]:3000',
    'shop.example:8443',
    'shop.example.',
  ])('the host %s is served', async (name) => expect((await echo(url, { host: name })).status).toBe(200));

  // Hono's own server refuses this one with 400, since no URL can be made of it.
  const malformed = host === FETCH ? [] : ['a@localhost'];
  test.each(['other.example', 'a.shop.example', 'localhost.example', '127.0.0.1.example', ...malformed])(
    'the host %s is refused by name',
    async (name) => {
      const { status, body } = await echo(url, { host: name, 'x-forwarded-host': 'shop.example' });
      expect(status).toBe(403);
      expect(body.error.message).toBe(
        `The host "${name}" is not allowed. Set publicUrl, or add it to allowedHosts.`,
      );
    },
  );

  test.each(['http://localhost:5173', 'https://[::1]', 'https://app.example', 'chrome-extension://abc'])(
    'a page of %s may read the reply and the session id',
    async (origin) => {
      const { status, headers } = await echo(url, { origin });
      expect(status).toBe(200);
      expect(headers).toMatchObject({ 'access-control-allow-origin': origin, vary: 'Origin' });
      expect(headers['access-control-expose-headers']).toContain('Mcp-Session-Id');
    },
  );

  test.each(['null', 'http://app.example', 'https://app.example:8443', 'https://shop.example', ''])(
    'the origin "%s" is refused',
    async (origin) => {
      const { status, headers, body } = await echo(url, { origin });
      expect([status, headers['access-control-allow-origin']]).toEqual([403, undefined]);
      expect(body.error.message).toContain('allowedOrigins');
    },
  );

  test('a preflight allows the protocol headers, and those of parameters', async () => {
    const asked = {
      'access-control-request-method': 'POST',
      'access-control-request-headers': 'mcp-param-a',
    };
    const preflight = (origin) => fetchHttp(url, { method: 'OPTIONS', headers: { origin, ...asked } });
    const { status, headers } = await preflight('https://app.example');
    expect(status).toBe(204);
    expect(headers['access-control-allow-headers'].toLowerCase().split(', ')).toEqual(
      expect.arrayContaining(['authorization', 'mcp-method', 'mcp-name', 'mcp-session-id', 'mcp-param-a']),
    );
    expect(headers['access-control-allow-methods']).toContain('DELETE');
    expect(headers['access-control-expose-headers']).toContain('Mcp-Session-Id');
    expect((await preflight('https://other.example')).status).toBe(403);
  });

  test("allowedHosts: 'any' still checks the origin", async () => {
    const site = await host.start({ server: createServer(), allowedHosts: 'any' });
    expect((await echo(site.url, { host: 'other.example' })).status).toBe(200);
    expect((await echo(site.url, { origin: 'https://other.example' })).status).toBe(403);
  });

  test.each([
    { allowedHosts: 'shop.example' },
    { allowedHosts: ['*.example'] },
    { allowedOrigins: ['app.example'] },
    { publicUrl: 'shop.example/mcp' },
    { path: 'mcp' },
    { heartbeatMs: 0 },
    { allowedOrigin: ['https://app.example'] },
  ])('%j is refused at once', async (options) => {
    await expect(host.start({ server: createServer(), ...options })).rejects.toThrow(Object.keys(options)[0]);
  });
});
