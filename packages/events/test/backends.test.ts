import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { backendAt, BACKENDS, DATABASES } from '@mcp-mount/test-support/backends';
import { SECRETS } from '@mcp-mount/test-support/callers';
import { startProgram } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { deferred } from '@mcp-mount/test-support/tenants';
import { startReceiver } from '@mcp-mount/test-support/webhook-receiver';
import { byText, createBoard, DONE, drain, idsOf, serveBoard } from './support.js';

describe.each(BACKENDS)('$name', ({ start }) => {
  test('events of concurrent emitters reach every mode, and no cursor skips one', async () => {
    const [newBackend, receiver] = [await start(), await startReceiver()];
    const serve = () => serveBoard({ backend: newBackend(), receivers: [receiver] });
    const replicas = [await serve(), await serve()];
    const client = await replicas[0].join();
    const stream = await (await replicas[1].join()).stream();
    let { cursor } = await client.subscribe({ delivery: receiver.delivery() });

    const ids = Array.from({ length: 20 }, (_, i) => `e${i}`);
    const emitting = Promise.all(
      [0, 1, 2, 3].map(async (emitter) => {
        // Each id is emitted on both replicas.
        for (const id of ids.filter((_, i) => i % 2 === emitter >> 1)) await replicas[emitter % 2].emit(id);
      }),
    );
    const polled = [];
    while (polled.length < ids.length) {
      const page = await client.poll({ cursor });
      polled.push(...idsOf(page));
      cursor = page.cursor;
    }
    await emitting;
    expect(polled.toSorted(byText)).toEqual(ids.toSorted(byText));
    expect(await drain(client, cursor)).toEqual([]);
    for (const id of polled) expect((await stream.next()).eventId).toBe(id);
    await expect.poll(() => new Set(receiver.ids())).toEqual(new Set(ids));
  });

  test('a subscription outlives its server, and a process that never started can emit', async () => {
    const [newBackend, receiver] = [await start(), await startReceiver()];
    const old = await serveBoard({ backend: newBackend(), receivers: [receiver] });
    const { id } = await (await old.join()).subscribe({ delivery: receiver.delivery() });
    await old.close();
    await createBoard({ backend: newBackend() }).emit('a');

    const { connection } = await connectBackend(newBackend(), 'Board');
    const stored = [...(await connection.read(`events:v1:subscription:${id}`)).values()].join();
    expect(stored).toContain('v1.');
    expect(stored).not.toContain(receiver.secret.slice(6));

    const { server } = createBoard({ backend: newBackend(), receivers: [receiver] });
    onTestFinished(() => server.close());
    await server.start();
    expect(await receiver.take('a')).toMatchObject({ subscriptionId: id, event: { data: DONE } });
  });
});

test.each(DATABASES)(
  'on $name, a killed worker and a restart of the store lose no delivery',
  async ({ name, startDatabase }) => {
    const database = await (name === 'Redis' ? startRedis(['--appendonly', 'yes']) : startDatabase());
    const receiver = await startReceiver();
    const backendOf = (worker) => backendAt({ url: database.url, lockMs: 1000, worker });
    const front = await serveBoard({ backend: backendOf(false), receivers: [receiver] });
    const client = await front.join();
    await client.subscribe({ delivery: receiver.delivery() });
    const stream = await client.stream();
    receiver.answer = deferred;
    const main = fileURLToPath(new URL('worker-main.js', import.meta.url));
    const worker = startProgram(process.execPath, [
      main,
      JSON.stringify([database.url, receiver.origin, SECRETS]),
    ]);
    await front.emit('a');
    const { webhookId } = await receiver.take('a');
    await worker.stop('SIGKILL');
    await front.emit('b');
    await database.stop();
    await database.start();

    receiver.answer = () => 200;
    const next = await serveBoard({ backend: backendOf(true), receivers: [receiver] });
    await next.emit('c');
    expect((await receiver.take('a')).webhookId).toBe(webhookId);
    for (const id of ['b', 'c']) await receiver.take(id);
    for (const id of ['a', 'b', 'c']) expect((await stream.next()).eventId).toBe(id);
  },
);

test('a shutdown waits for the deliveries under way, and leaves the rest to another replica', async () => {
  const [newBackend, receiver, release] = [await BACKENDS[0].start(), await startReceiver(), deferred()];
  const old = await serveBoard({ backend: newBackend(), receivers: [receiver] });
  await (await old.join()).subscribe({ delivery: receiver.delivery() });
  receiver.answer = () => release;
  const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
  await Promise.all(ids.map((id) => old.emit(id)));
  await expect.poll(receiver.ids).toHaveLength(4);
  const closing = old.server.close();
  release.resolve(200);
  await closing;
  expect(receiver.ids()).toHaveLength(4);
  await serveBoard({ backend: newBackend(), receivers: [receiver] });
  await expect.poll(() => receiver.ids().toSorted(byText)).toEqual(ids);
});
