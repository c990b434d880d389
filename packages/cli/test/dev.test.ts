import { renameSync, rmSync, utimesSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { LEGACY, modernRequest, textOf } from '@mcp-mount/test-support/messages';
import { freePort } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { callTool, LOUD_LIFESPAN, Project, serverSource } from '@mcp-mount/test-support/cli-project';

const IMPORTER = serverSource({ before: "import { word } from './lib/word.js';", go: '() => word' });
const word = (text) => ({ 'lib/word.ts': `export const word: string = '${text}';` });
const WAITING = /Waiting for an edit\.\n/;

/** An edit can be seen as two, so the newest server is the one that has it. */
const expectToServe = (url, text) => expect.poll(() => callTool(url)).toBe(text);

describe.each(['module', 'commonjs'])('in a %s project', (type) => {
  test('restarts on edits to the file and its imports, at the same address', async () => {
    const project = new Project({ 'server.ts': serverSource(), ...word('two') }, { type });
    const dev = project.dev();
    const url = await dev.serving();
    expect(await callTool(url)).toBe('one');

    project.write({ 'server.ts': IMPORTER });
    await dev.next(/server\.ts changed\. Restarting\./);
    await expectToServe(url, 'two');

    // As an editor saves.
    project.write({ 'lib/next': word('three')['lib/word.ts'] });
    renameSync(project.prepare('lib/next'), project.prepare('lib/word.ts'));
    await expectToServe(url, 'three');
  });
});

test('survives a missing import and a syntax error', async () => {
  const project = new Project({ 'server.ts': IMPORTER });
  const dev = project.dev();
  await dev.next(/Could not load server\.ts\.\n.*Cannot find module/);
  await dev.next(WAITING);
  project.write(word('one'));
  const url = await dev.serving();

  project.write(word("un'closed"));
  await dev.next(/word\.ts:1:\d+/);
  await dev.next(WAITING);
  expect(await fetchHttp(url, { body: {} })).toMatchObject({
    status: 503,
    body: { error: { message: 'The server is down. mcp-mount dev has printed why.' } },
  });

  project.write(word('two'));
  await dev.serving();
  await expectToServe(url, 'two');
});

test('a restart ends the lifespan before the next begins, holds a request, and keeps a session', async () => {
  const project = new Project({ 'server.ts': serverSource({ options: LOUD_LIFESPAN }) });
  const dev = project.dev();
  const url = await dev.serving();
  await new HttpWireClient(url).listen({ toolsListChanged: true });
  const legacy = await new HttpWireClient(url, { era: LEGACY }).connect();

  project.write({ 'server.ts': serverSource({ options: LOUD_LIFESPAN, go: "() => 'two'" }) });
  await dev.next(/Restarting/);
  expect(await callTool(url)).toBe('two');
  expect(textOf(await legacy.call('go'))).toBe('two');
  await dev.next(/lifespan ended\n[^]*lifespan started/);
  expect(dev.output.match(/started|ended/g)).toEqual(['started', 'ended', 'started']);
});

test('sees an edit that is made while the file loads', async () => {
  const before = `import { writeFileSync } from 'node:fs';
    import { word } from './lib/word.js';
    if (word === 'one') writeFileSync('lib/word.ts', "export const word = 'two';");`;
  const project = new Project({ 'server.ts': serverSource({ before, go: '() => word' }), ...word('one') });
  await expectToServe(await project.dev().serving(), 'two');
});

test('does not restart for files that it has not loaded, or a date in the future', async () => {
  const project = new Project({ 'server.ts': IMPORTER, ...word('one') });
  utimesSync(project.prepare('server.ts'), new Date(), new Date(Date.now() + 3_600_000));
  const dev = project.dev();
  await dev.serving();
  project.write({ 'data.json': '{}', 'lib/other.ts': '' });
  project.write(word('two'));
  expect((await dev.next(/(\S+) changed/))[1]).toBe('lib/word.ts');
});

test('survives a crash, and a file that has lost its export or is gone', async () => {
  const project = new Project({ 'server.ts': serverSource({ go: '() => process.exit(7)' }) });
  const dev = project.dev();
  const url = await dev.serving();
  await expect(callTool(url)).rejects.toThrow(/stream ended/);
  await dev.next(/The server ended with exit code 7\.\nWaiting for an edit\./);

  project.write({ 'server.ts': 'export {};' });
  await dev.next(/does not export an McpServer.*\nWaiting for an edit\./);
  rmSync(project.prepare('server.ts'));
  await dev.next(/File not found: server\.ts\..*\nWaiting for an edit\./);
  project.write({ 'server.ts': serverSource() });
  await dev.serving();
  expect(await callTool(url)).toBe('one');
});

test('prints one line for each request, and the stack of a throw', async () => {
  const dev = new Project({ 'server.ts': serverSource({ go: "() => { throw new Error('Boom.'); }" }) }).dev();
  const url = await dev.serving();
  await callTool(url, 'pid', LEGACY);
  await callTool(url);
  await new HttpWireClient(url).request('resources/read', { uri: 'a://\u001b[2J\nforged' });
  await fetchHttp(url, { body: modernRequest(1, 'tools/list'), headers: { host: 'shop.example' } });
  await dev.next(/HTTP 403.*\n/);

  const lines = dev.output
    .match(/(?<=^\d\d:\d\d:\d\d {2}).*/gm)
    .map((line) => line.replace(/[\d.]+ ms/, 'N ms'));
  expect(lines).toEqual([
    'initialize  ok  N ms',
    'tools/call pid  ok  N ms',
    'tools/call go  internal error  N ms',
    String.raw`resources/read a://\u{1b}[2J\u{a}forged  error  N ms  Resource not found: a://\u{1b}[2J\u{a}forged (-32602)`,
    expect.stringMatching(/^HTTP 403 {2}refused {2}.*shop\.example/),
  ]);
  await dev.waitFor(/\(reference \w+\)\nError: Boom\.\n +at .*server\.ts:4:.*\n(?! +at )/);
});

test('prints those lines for a server with its own logger, which keeps the rest', async () => {
  const options = "logger: { debug() {}, info() {}, warn() {}, error: () => console.log('own logger') }";
  const dev = new Project({ 'server.ts': serverSource({ options, go: '() => { throw 1; }' }) }).dev();
  await callTool(await dev.serving());
  expect((await dev.next(/own logger\n.* {2}(tools\/call go) /))[1]).toBe('tools/call go');
});

test.each([
  ['SIGINT', [0, null]],
  ['SIGTERM', [0, null]],
  ['SIGKILL', [null, 'SIGKILL']],
])('leaves no server behind after %s', async (signal, ending) => {
  const source = serverSource({ before: 'setInterval(() => {}, 1000);', options: LOUD_LIFESPAN });
  const dev = new Project({ 'server.ts': source }).dev();
  await new HttpWireClient(await dev.serving()).listen({ toolsListChanged: true });
  // The server shares the command's output, which closes only when both have ended.
  expect(await dev.stop(signal)).toEqual(ending);
  expect(dev.output).toMatch(/lifespan ended\n$/);
});

test('says what to do about a file that starts the whole app', async () => {
  const port = await freePort();
  const before = `import { once } from 'node:events';
    import { createServer } from 'node:net';
    await once(createServer().listen(${port}, '127.0.0.1'), 'listening');`;
  const dev = new Project({ 'app.ts': serverSource({ before }) }).start(['dev', 'app.ts', '-p', `${port}`]);
  await dev.next(WAITING);
  expect(dev.output).toMatch(/EADDRINUSE[^]*Keep app\.listen\(\) in another file\./);
});

test('kills a server that is stuck, to restart it', async () => {
  const project = new Project({
    'server.ts': serverSource({
      go: "() => { console.log('stuck'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50_000); }",
    }),
  });
  const dev = project.dev();
  const url = await dev.serving();
  const stuck = callTool(url).catch(() => 'cut off');
  await dev.next(/stuck/);
  project.write({ 'server.ts': serverSource() });
  expect([await stuck, await callTool(url)]).toEqual(['cut off', 'one']);
});
