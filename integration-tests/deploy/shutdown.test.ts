import { once } from 'node:events';
import { Agent } from 'node:http';
import { fileURLToPath } from 'node:url';
import { mcpMiddleware } from 'mcp-mount/express';
import { describe, expect, test } from 'vitest';
import { EXPRESS, FASTIFY, FRAMEWORKS, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp, sendHttp } from '@mcp-mount/test-support/http';
import { ERAS, LEGACY, SUBSCRIPTION_ID, textOf } from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import {
  echo,
  modern,
  onTheWire,
  openSocket,
  PROGRESS,
  withProgress,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const NEVER_MS = 600_000;
const hold = (key) => ({ name: 'hold', arguments: { key } });

describe.each(HTTP_HOSTS)('on $name', (host) => {
  async function start(options) {
    const site = await host.start({ server: createServer(), drainMs: NEVER_MS, ...options });
    // Express stops listening at once, so the mount drains first, as the manual advises.
    const drain = host === FASTIFY ? site.close : () => site.server.close().then(site.close);
    return { ...site, gates: site.server.gates, drain };
  }

  test.each(ERAS)('a drain ends streams, refuses new calls and lets the others finish in %s', async (era) => {
    const { connect, gates, drain } = await start();
    const client = await connect({ era });
    const stream = await client.listen({ toolsListChanged: true });
    const call = client.send('tools/call', hold('k'));
    await gates.passed('k started');
    let hasEnded = false;
    void gates.passed('ended').then(() => (hasEnded = true));

    const drained = drain();
    await stream.inbox.closed();
    const completion = { resultType: 'complete', _meta: { [SUBSCRIPTION_ID]: stream.id } };
    expect(stream.inbox.messages.at(-1)?.result).toEqual(client.isModern ? completion : undefined);
    expect((await stream.response).complete).toBe(true);

    const late = client.send('tools/call', { name: 'echo' }, { headers: { connection: 'keep-alive' } });
    expect(await late.response).toMatchObject({
      statusCode: 503,
      headers: { 'retry-after': '1', connection: 'close' },
    });
    expect(await late.reply()).toMatchObject({ id: late.id, error: { code: -32603 } });

    expect(hasEnded).toBe(false);
    gates.open('k', 'finished');
    expect(textOf((await call.reply()).result)).toBe('finished');
    await drained;
    expect(hasEnded).toBe(true);
  });

  test.each(ERAS)('calls that outlast drainMs are aborted with an error reply in %s', async (era) => {
    const { connect, gates, close } = await start({ drainMs: 20 });
    const client = await connect({ era });
    const calls = [hold('k'), withProgress('until_aborted')].map((params) =>
      client.send('tools/call', params),
    );
    await Promise.all([gates.passed('k started'), calls[1].inbox.take(PROGRESS)]);
    await close();
    for (const call of calls) expect((await call.reply()).error.message).toContain('shut down');
    await Promise.all([gates.passed('k aborted'), gates.passed('ended')]);
  });

  test('an open question can still be answered', async () => {
    const { connect, drain } = await start();
    const client = await connect({ era: LEGACY });
    const stream = await client.listen();
    const call = client.send('tools/call', { name: 'confirm' });
    const { id } = await call.inbox.take('elicitation/create');
    const drained = drain();
    await stream.inbox.closed();
    await client.post({ jsonrpc: '2.0', id, result: { action: 'decline' } });
    expect(textOf((await call.reply()).result)).toBe('decline');
    await drained;
  });

  test('kept-alive connections do not hold the close', async () => {
    const before = (app) => host === FASTIFY && (app.server.keepAliveTimeout = NEVER_MS);
    const { url, gates, close, httpServer } = await start({ before, heartbeatMs: 20 });
    if (httpServer) httpServer.keepAliveTimeout = NEVER_MS;
    const agent = new Agent({ keepAlive: true });
    const send = (...request) => sendHttp(url, { agent, ...modern(...request) });
    const json = send('tools/call', hold('a'), { accept: 'application/json' });
    const streamed = send('tools/call', hold('b'));
    const listening = send('subscriptions/listen', { notifications: {} });
    await Promise.all([gates.passed('a started'), streamed.response, listening.response]);

    const closed = close();
    await listening.inbox.closed();
    for (const key of ['a', 'b']) gates.open(key, key);
    await closed;
    for (const call of [json, streamed]) expect((await call.inbox.take()).result).toBeDefined();
  });

  test('a client that reads slowly gets the whole of a result that was ready before the drain', async () => {
    const { url, connect, drain } = await start();
    const stream = await (await connect()).listen();
    const large = { name: 'repeat', arguments: { text: 'x', times: 10_000_000 } };
    const call = sendHttp(url, modern('tools/call', large));
    const response = (await call.response).pause();
    const drained = drain();
    await stream.inbox.closed();
    await echo(url);
    response.resume();
    expect(textOf((await call.inbox.take()).result)).toHaveLength(10_000_000);
    await drained;
  });

  test('a client that does not read is cut off', async () => {
    const { port, gates, close } = await start({ drainMs: 0 });
    (await openSocket(port)).write(onTheWire(modern('tools/call', hold('k'))));
    await gates.passed('k started');
    gates.open('k', 'x'.repeat(30_000_000));
    await close();
    await expect(gates.passed('ended')).resolves.toBeUndefined();
  });

  test('a second close with a drainMs shortens the drain', async () => {
    const { connect, server, gates, drain } = await start();
    const client = await connect();
    const stream = await client.listen();
    const call = client.send('tools/call', hold('k'));
    await gates.passed('k started');
    const drained = drain();
    await stream.inbox.closed();
    await Promise.all([server.close({ drainMs: 0 }), drained]);
    expect((await call.reply()).error.message).toContain('shut down');
  });
});

test("Fastify drains before the app's own close hooks, whenever they were added", async () => {
  const order = [];
  const before = (app) => {
    app.addHook('onClose', async () => void order.push('onClose'));
    app.addHook('preClose', async () => void order.push('preClose'));
  };
  const { server, close } = await FASTIFY.start({ server: createServer(), before });
  void server.gates.passed('ended').then(() => order.push('lifespan'));
  await close();
  expect(order).toEqual(['lifespan', 'preClose', 'onClose']);
});

test('app.close() does not wait for a connection that has sent nothing, and does for a request', async () => {
  const server = createServer();
  const { gates } = server;
  const before = (app) =>
    app.get('/slow', () => {
      gates.open('asked');
      return gates.passed('answer');
    });
  const { url, port, close } = await FASTIFY.start({ server, before });
  const spare = (await openSocket(port)).resume();
  // Enough other connections come and go for the record of them to be pruned.
  for (let count = 0; count < 100; count++) await echo(url);
  const slow = fetchHttp(new URL('/slow', url), { method: 'GET' });
  await gates.passed('asked');

  const closed = close();
  await once(spare, 'close');
  gates.open('answer', 'at last');
  expect((await slow).text).toBe('at last');
  await closed;
});

test("the middleware's close() drains its own mount, and the app goes on", async () => {
  const server = createServer();
  const middleware = mcpMiddleware({ server, path: '/closing' });
  const { url } = await EXPRESS.start({ server, before: (app) => app.use(middleware) });
  const closing = new URL('/closing', url);
  const stream = await new HttpWireClient(closing).listen();
  await middleware.close();
  expect((await stream.reply()).result.resultType).toBe('complete');
  expect(await echo(closing)).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  expect((await echo(url)).status).toBe(200);
});

test.each(FRAMEWORKS)('a process on $name exits by itself after SIGTERM', async (host) => {
  const example = new URL(
    `../../examples/bookshop/${host === EXPRESS ? 'express' : 'fastify'}.ts`,
    import.meta.url,
  );
  const program = startProgram(process.execPath, ['--import', 'tsx', fileURLToPath(example)], {
    env: { ...process.env, PORT: '0' },
  });
  const [url] = await program.waitFor(/http:\S+\/mcp/);
  for (const era of ERAS) await (await new HttpWireClient(url, { era }).connect()).listen();
  expect(await program.stop('SIGTERM')).toEqual([0, null]);
});
