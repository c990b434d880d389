import { serveStdio } from 'mcp-mount/stdio';
import { describe, expect, test } from 'vitest';
import { startStdio } from '@mcp-mount/test-support/hosts';
import {
  ERAS,
  isReply,
  jsonOf,
  LEGACY,
  MODERN,
  modernRequest,
  textOf,
} from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';
import { PROGRESS, SERVER, TOOLS_CHANGED, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

function connect(era, mountOptions) {
  const program = startStdio(SERVER, { serverOptions: { announcesEnd: true }, mountOptions });
  return new StdioWireClient(program, { era }).connect();
}

const line = (id, name, args) => JSON.stringify(modernRequest(id, 'tools/call', { name, arguments: args }));

test('what a handler prints goes to stderr', async () => {
  const { program, all } = await connect(MODERN);
  program.child.stdin.end(line(1, 'print'));
  await program.exited;
  expect(all.messages).toMatchObject([{ id: 1, result: {} }]);
  expect(program.stderr).toContain('from console.log\nfrom stdout.write\n');
});

test('so does a stream that a handler pipes to stdout', async () => {
  const client = await connect(MODERN);
  expect((await client.call('pipe')).isError).toBeUndefined();
  await expect.poll(() => client.program.stderr.length).toBe(3_000_000);
});

test('a client that has closed stderr is still served', async () => {
  const client = await connect(MODERN);
  const { child, exited } = client.program;
  child.stderr.destroy();
  for (const name of ['print', 'crash', 'print']) await client.call(name);
  child.stdin.end();
  expect(await exited).toEqual([0, null]);
});

test('an unknown option is refused by name', async () => {
  await expect(serveStdio(createServer(), { drainMS: 1 })).rejects.toThrow('no option "drainMS"');
});

test('a line with more than maxValues is refused under its id', async () => {
  const { program, all } = await connect(MODERN, { maxValues: 100 });
  program.child.stdin.write(`${line(7, 'echo', { list: Array(100).fill(0) })}\n`);
  expect((await all.take(({ id }) => id === 7)).error.message).toContain('100 JSON values');
});

test('bad lines are refused one by one, and the rest is served', async () => {
  const { program, all } = await connect(MODERN, { bodyLimit: 100_000 });
  const { stdin } = program.child;
  stdin.write(`\ufeff${line(1, 'echo')}\r\n\r\n \t\n\nnot JSON\r\n`);
  stdin.write(Buffer.from(`${line(2, 'echo', { title: 'Café' })}\n`, 'latin1'));
  stdin.write(`${line(3, 'echo', { text: 'x'.repeat(1_000_000) })}\n`);
  await all.take(({ error }) => error?.code === -32600);
  for (const byte of Buffer.from(line(4, 'echo', { title: '書\u2028' }))) stdin.write(Buffer.of(byte));
  stdin.end();

  expect(await program.exited).toEqual([0, null]);
  const outcomes = all.messages.map(({ id, error }) => id ?? error.code);
  expect(outcomes).toEqual([1, -32700, -32700, -32600, 4]);
  expect(all.messages[3].error.message).toContain('100000 bytes');
  expect(jsonOf(all.messages[4].result)).toEqual({ title: '書\u2028' });
});

describe.each(ERAS)('in %s', (era) => {
  test('the end of stdin answers calls, aborts those past drainMs, and ends the process', async () => {
    const client = await connect(era, { drainMs: 1000 });
    const stream = await client.listen({ toolsListChanged: true });
    const endless = client.send('tools/call', withProgress('until_aborted'));
    await endless.inbox.take(PROGRESS);
    const running = client.send('tools/call', { name: 'sleep', arguments: { ms: 50 } });
    client.program.child.stdin.end();

    expect(await client.program.exited).toEqual([0, null]);
    expect(textOf((await running.reply()).result)).toBe('slept');
    expect((await endless.reply()).error.message).toContain('shut down');
    expect(stream.inbox.messages.at(-1)?.result.resultType).toBe(client.isModern ? 'complete' : undefined);
    expect(client.program.stderr).toBe('The lifespan has ended.\n');
  });

  test('a call past 1,000 in flight is refused, and a cancellation makes room', async () => {
    const client = await connect(era);
    const calls = Array.from({ length: 1001 }, () =>
      client.send('tools/call', { name: 'hold', arguments: { key: 'k' } }),
    );
    expect((await calls[1000].reply()).error.message).toContain('1000 calls in flight');
    await calls[0].cancel();
    await client.call('open_gate', { key: 'k' });
    for (const call of calls.slice(1, 1000)) expect((await call.reply()).error).toBeUndefined();
  });
});

test('the end of stdin does not wait for an answer that cannot come', async () => {
  const client = await connect(LEGACY, { drainMs: 600_000 });
  const call = client.send('tools/call', { name: 'confirm' });
  await call.inbox.take('elicitation/create');
  client.program.child.stdin.end();
  expect((await call.reply()).error.message).toContain('before the question was answered');
  expect(await client.program.exited).toEqual([0, null]);
});

test('a client that closes stdout ends the process cleanly', async () => {
  const { program } = await connect(MODERN);
  program.child.stdout.destroy();
  program.child.stdin.write(`${line(1, 'echo')}\n`);
  expect(await program.exited).toEqual([0, null]);
  expect(program.stderr).toBe('The lifespan has ended.\n');
});

test('large results that wait their turn do not cost a subscriber its notices', async () => {
  const client = await connect(MODERN);
  const stream = await client.listen({ toolsListChanged: true });
  const large = { text: 'x', times: 2_000_000 };
  const lines = [line('a', 'repeat', large), line('b', 'repeat', large), line('c', 'announce')];
  client.program.child.stdin.write(`${lines.join('\n')}\n`);
  expect((await stream.inbox.take()).method).toBe(TOOLS_CHANGED);
});

test('a program may exit as soon as it is closed, and loses no reply', async () => {
  const source = `
    import { serveStdio } from 'mcp-mount/stdio';
    import { createServer } from '${SERVER.href}';
    await (await serveStdio(createServer())).closed;
    process.exit(0);`;
  const program = startProgram(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', source]);
  program.child.stdin.end(line(1, 'repeat', { text: 'x', times: 5_000_000 }));
  await program.exited;
  const reply = JSON.parse(program.output);
  expect([isReply(reply), textOf(reply.result).length]).toEqual([true, 5_000_000]);
});

test('close() refuses new calls, lets the others finish, and ends the process with stdin open', async () => {
  const source = `
    import { serveStdio } from 'mcp-mount/stdio';
    import { createServer } from '${SERVER.href}';
    const server = createServer();
    const { close } = await serveStdio(server, { drainMs: 600_000 });
    process.once('SIGUSR2', () => server.gates.open('k', 'finished'));
    await server.gates.passed('k started');
    void close();
    console.error('Closing.');`;
  const program = startProgram(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', source]);
  program.child.stdin.write(`${line(1, 'hold', { key: 'k' })}\n`);
  await program.waitFor(/Closing/);
  program.child.stdin.write(`${line(2, 'echo')}\n`);
  await program.waitFor(/"id":2.*shutting down/);
  expect(await program.stop('SIGUSR2')).toEqual([0, null]);
  expect(program.output).toMatch(/"id":1.*finished/);
});

test('a client that does not read costs under 1 MiB, and then hears the last notice', async () => {
  const source = `
    import { setImmediate as nextTurn } from 'node:timers/promises';
    import { serveStdio } from 'mcp-mount/stdio';
    import { createServer } from '${SERVER.href}';
    const server = createServer();
    await serveStdio(server);
    await server.gates.passed('k started');
    const inUse = () => (gc(), process.memoryUsage().heapUsed + process.memoryUsage().external);
    const before = inUse();
    for (let count = 0; count < 50_000; count++) await server.notifyToolsChanged();
    await server.notifyPromptsChanged();
    await nextTurn();
    console.error('Grew by', inUse() - before, 'bytes.');`;
  const flags = ['--expose-gc', '--import', 'tsx', '--input-type=module'];
  const program = startProgram(process.execPath, [...flags, '-e', source]);
  const { stdin, stdout } = program.child;
  stdout.pause();
  const notifications = { toolsListChanged: true, promptsListChanged: true };
  stdin.write(`${JSON.stringify(modernRequest(1, 'subscriptions/listen', { notifications }))}\n`);
  stdin.write(`${line(2, 'hold', { key: 'k' })}\n`);

  const [, bytes] = await program.waitFor(/Grew by (-?\d+) bytes/);
  expect(Number(bytes)).toBeLessThan(1024 * 1024);
  stdout.resume();
  await program.waitFor(/prompts\/list_changed/);
  expect(program.output.split(TOOLS_CHANGED).length).toBeLessThan(10_000);
});

/** Serves the depot, and then runs this code. Its client reads nothing until the test says so. */
function startUnread(code) {
  const source = `
    import { setImmediate as nextTurn } from 'node:timers/promises';
    import { serveStdio } from 'mcp-mount/stdio';
    import { createServer } from '${SERVER.href}';
    const server = createServer();
    await serveStdio(server);
    ${code}`;
  const program = startProgram(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', source]);
  program.child.stdout.pause();
  return program;
}

test('stdin is not read while stdout is full', async () => {
  const program = startUnread(`
    process.stdin.once('pause', () => console.error('Paused, and stdout is full:', process.stdout.writableNeedDrain));`);
  const { stdin, stdout } = program.child;
  const large = { text: 'x', times: 1_000_000 };
  stdin.write(`${line(1, 'repeat', large)}\n`);
  expect((await program.waitFor(/stdout is full: (\w+)/))[1]).toBe('true');
  stdin.write(`${line(2, 'echo')}\n`);
  stdout.resume();
  await program.waitFor(/"id":2/);
});
