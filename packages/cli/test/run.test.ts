import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, modernRequest, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import {
  callTool,
  CHECKOUT,
  COMMAND,
  LOUD_LIFESPAN,
  Project,
  serverSource,
} from '@mcp-mount/test-support/cli-project';

test.each(ERAS)('serves the Bookshop on stdio to the official client of %s', async (era) => {
  const args = [COMMAND, 'run', join(CHECKOUT, 'examples/bookshop/server.ts')];
  const client = await connectOfficial({ command: process.execPath, args }, { era });
  const found = await client.callTool({ name: 'search_books', arguments: { query: 'dune' } });
  expect(textOf(found)).toMatch(/Found 3 books matching 'dune'/);
});

test('keeps stdout for whole replies, and exits when stdin ends', async () => {
  const source = serverSource({
    before: "console.log('loading'); setInterval(() => {}, 1000);",
    go: "async () => 'x'.repeat(3_000_000)",
    options: LOUD_LIFESPAN,
  });
  const input = `${JSON.stringify(modernRequest(1, 'tools/call', { name: 'go' }))}\n`;
  const { code, stdout, stderr } = await new Project({ 'server.ts': source }).finish(
    ['run', 'server.ts'],
    input,
  );
  expect([code, stderr]).toEqual([0, 'loading\nlifespan started\nlifespan ended\n']);
  expect(textOf(JSON.parse(stdout).result)).toHaveLength(3_000_000);
});

test('with --port serves both eras, and drains on a signal that comes twice', async () => {
  const go = `async () => {
    const signalled = once(process, 'SIGINT');
    console.log('working');
    await signalled;
    process.kill(process.pid, 'SIGINT');
    await once(process, 'SIGINT');
    return 'finished';
  }`;
  const source = serverSource({ before: "import { once } from 'node:events';", go, options: LOUD_LIFESPAN });
  const run = new Project({ 'server.ts': source }).start(['run', 'server.ts', '--port', '0']);
  const url = await run.serving();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
  for (const era of ERAS) expect(await callTool(url, 'pid', era)).toBe(String(run.child.pid));
  expect(await fetchHttp(new URL('/', url))).toMatchObject({
    status: 404,
    text: 'The MCP endpoint is /mcp.\n',
  });

  await new HttpWireClient(url).listen({ toolsListChanged: true });
  const call = callTool(url);
  await run.next(/working/);
  expect(await run.stop('SIGINT')).toEqual([0, null]);
  expect(await call).toBe('finished');
  expect(run.output).toMatch(/lifespan ended/);
});

test('reads the tsconfig of the file, from any working directory', async () => {
  const project = new Project({
    'tsconfig.json': JSON.stringify({ compilerOptions: { paths: { '@/*': ['./src/*'] } } }),
    'src/shelf.ts': "export enum Shelf { Top = 'top' }",
    'src/server.ts': serverSource({ before: "import { Shelf } from '@/shelf';", go: '() => Shelf.Top' }),
  });
  const run = project.start(['run', join(project.folder, 'src/server.ts'), '-p', '0'], { cwd: tmpdir() });
  expect(await callTool(await run.serving())).toBe('top');
});

test.each([
  [
    'a syntax error',
    'module',
    { before: 'const = 1;' },
    /Could not load server\.ts\.\n.*Unexpected token.*\n.*server\.ts:2:6/,
  ],
  [
    'a throw',
    'module',
    { before: "throw new Error('No key.');" },
    /Error: No key\.\n +at .*server\.ts:2:7\)?\n$/,
  ],
  [
    'a lifespan',
    'module',
    { options: "*lifespan() { throw new Error('No database.'); }" },
    /could not start\.\nError: No database/,
  ],
])('says where %s has failed', async (_, type, parts, message) => {
  const ended = await new Project({ 'server.ts': serverSource(parts) }, { type }).finish([
    'run',
    'server.ts',
  ]);
  expect(ended).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
});

test('says where a syntax error in plain JavaScript is', async () => {
  const project = new Project({ 'server.js': "import './lib.js';", 'lib.js': '\nconst = 1;' });
  const stderr = expect.stringMatching(/Could not load server\.js\.\n.*Unexpected token.*\n.*lib\.js:2:6/);
  expect(await project.finish(['run', 'server.js'])).toEqual({ code: 1, stdout: '', stderr });
});
