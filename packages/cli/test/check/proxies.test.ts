import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { SECRETS } from '@mcp-mount/test-support/callers';
import { Project } from '@mcp-mount/test-support/cli-project';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { freePort, programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { check, CLEAN, createShop, deploy, matching, PASS, serve } from './support.js';

const withLines = (lines) => deploy({ locations: `location / { ${PASS} ${lines} }` });

describe.skipIf(!programPath('nginx'))('behind nginx', () => {
  test('a mount with streams: false is sound', async () => {
    expect(await check((await deploy({ mount: () => ({ streams: false }) })).url)).toEqual(CLEAN);
  });

  test('buffered streams are an error, which its line mends', async () => {
    const { url } = await withLines('proxy_ignore_headers X-Accel-Buffering;');
    expect((await check(url)).errors).toEqual(matching(/buffers streams.*proxy_buffering off;/));
    const mended = await withLines('proxy_ignore_headers X-Accel-Buffering; proxy_buffering off;');
    expect(await check(mended.url)).toEqual(CLEAN);
  });

  test.each([
    ['proxy_set_header Mcp-Method "";', /^Clients of 2026-07-28 fail.*header Mcp-Method\./],
    ['proxy_set_header Mcp-Name "";', /^Clients of 2026-07-28 fail.*header Mcp-Name\./],
    [
      'proxy_set_header MCP-Protocol-Version "";',
      /^Clients of 2026-07-28 fail.*header MCP-Protocol-Version\./,
    ],
    ['proxy_set_header Mcp-Session-Id "";', /^Legacy clients fail.*header Mcp-Session-Id\./],
    ['proxy_hide_header Mcp-Session-Id;', /^Legacy clients fail.*header Mcp-Session-Id\./],
    ['proxy_set_header Last-Event-ID "";', /header Last-Event-ID\./],
    ['if ($http_mcp_method) { return 400; }', /^Clients of 2026-07-28 fail.*answers 400/],
    ['if ($http_mcp_session_id) { return 502; }', /^Legacy clients fail.*answers 502/],
    [
      'return 200 "<!doctype html>"; default_type text/html;',
      /^All clients fail.*web page.*location \^~ \/mcp /,
    ],
  ])('%s is an error', async (line, pattern) => {
    expect((await check((await withLines(line)).url)).errors).toEqual(matching(pattern));
  });

  test('a refused DELETE leaves the backend unchecked', async () => {
    const { url } = await withLines('if ($request_method = DELETE) { return 403; }');
    expect(await check(url)).toEqual({
      errors: [],
      warnings: matching(/^Skipped whether the replicas share/),
    });
  });

  const replicasWith = async (options) =>
    check((await deploy({ replicas: 3, mount: () => ({ server: createShop(options()) }) })).url);

  test('replicas that share no secrets are an error', async () => {
    expect((await replicasWith(() => ({}))).errors).toEqual(
      matching(/share no secrets.*backend: redisBackend/),
    );
  });

  test('replicas that share only secrets are an error', async () => {
    const { errors } = await replicasWith(() => ({ secrets: SECRETS }));
    expect(errors).toEqual(matching(/share no backend.*backend: redisBackend/));
  });

  test.skipIf(!programPath('redis-server'))('replicas that share a backend are sound', async () => {
    const { url } = await startRedis();
    expect(await replicasWith(() => ({ backend: redisBackend({ url }) }))).toEqual(CLEAN);
  });
});

test('a bare origin is told to add the path, and not to send the whole site to the app', async () => {
  const origin = await serve((_request, response) => response.writeHead(404).end());
  expect((await check(origin)).errors).toEqual(matching(/Give the endpoint's path too, as in \S+\/mcp\.$/));
});

test("a host that the mount does not know is an error that gives publicUrl's line", async () => {
  const origin = await serve(({ headers }, response) => {
    const message = `The host "${headers.host}" is not allowed. Set publicUrl, or add it to allowedHosts.`;
    response.writeHead(403).end(JSON.stringify({ jsonrpc: '2.0', error: { code: -32600, message } }));
  });
  expect((await check(`${origin}/mcp`)).errors).toEqual(matching(`publicUrl: '${origin}/mcp'`));
});

test('the token does not cross a redirect', async () => {
  const seen = [];
  const { url } = await FASTIFY.start({
    server: createShop(),
    before: (app) => app.server.on('request', () => seen.push(1)),
  });
  const origin = await serve((_request, response) => response.writeHead(307, { location: url }).end());
  const { errors } = await check(`${origin}/mcp`, ['--token', 'a-secret-token']);
  expect([errors, seen]).toEqual([matching(`redirects to "${url}".*final URL`), []]);
});

test('a closed port, a server that never ends its reply and one that sends too much are errors', async () => {
  const urls = [
    `http://127.0.0.1:${await freePort()}`,
    await serve((_request, response) => response.write('{')),
    await serve((_request, response) => response.end(Buffer.alloc(33 * 2 ** 20))),
  ];
  const reports = await Promise.all(urls.map((url) => check(url)));
  expect(reports.flatMap(({ errors }) => errors)).toEqual(
    matching(/ECONNREFUSED/, /within 10 s/, /more than 32 MiB/),
  );
});

test("what a server sends stays one line of text, without the caller's token", async () => {
  const origin = await serve(({ headers }, response) => {
    const message = `\u001b[2J\r\nwarning: \u009b\u202e ${headers.authorization}`;
    response.writeHead(500).end(JSON.stringify({ error: { message } }));
  });
  expect(await new Project().finish(['check', origin, '--token', 'a-secret-token'])).toEqual({
    code: 1,
    stdout:
      String.raw`error: All clients fail. The endpoint answers 500: \u{1b}[2J\u{d}\u{a}warning: \u{9b}\u{202e} Bearer …` +
      '\n\n1 error, 0 warnings.\n',
    stderr: '',
  });
});
