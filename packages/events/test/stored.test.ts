import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { memoryBackend } from 'mcp-mount';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { mockPublicHost } from '@mcp-mount/test-support/public-host';
import { startReceiver } from '@mcp-mount/test-support/webhook-receiver';
import { ANN, byText, DONE, drain, serveBoard } from './support.js';

/** Frozen. It has a subscription whose event `waiting` has failed once, and the jobs for `unscanned`. */
const SAMPLE = JSON.parse(readFileSync(new URL('stored-v1.json', import.meta.url), 'utf8'));

test('version 1 of the log, the subscriptions, the jobs and the cursor still opens', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: SAMPLE.now });
  onTestFinished(() => vi.useRealTimers());
  const backend = memoryBackend();
  const { connection } = await connectBackend(backend, 'Board');
  for (const [key, set] of Object.entries(SAMPLE.records)) await connection.update(key, { set });
  for (const job of SAMPLE.jobs) await (await connection.openQueue('events')).add(job);
  const received = [];
  await mockPublicHost(async (request, response) => {
    received.push(new Webhook(SAMPLE.delivery.secret).verify(await text(request), request.headers));
    response.end();
  });

  const board = await serveBoard({ backend });
  await expect
    .poll(() => received.map(({ eventId }) => eventId).toSorted(byText))
    .toEqual(['unscanned', 'waiting']);
  const client = await board.join();
  const subscription = { delivery: SAMPLE.delivery, arguments: { status: 'done' } };
  expect((await client.subscribe(subscription)).id).toBe(SAMPLE.id);
  await board.emit('waiting');
  await board.emit('new', DONE, 'everyone');
  await expect.poll(() => received.at(-1).eventId).toBe('new');
  expect(await drain(client, SAMPLE.cursor)).toEqual(['waiting', 'unscanned', 'new']);
});

test("a webhook's secret and its caller's claims are not stored in the clear", async () => {
  const [backend, receiver] = [memoryBackend(), await startReceiver()];
  const board = await serveBoard({ backend, receivers: [receiver] });
  const client = await board.join({ ...ANN, claims: { name: 'Lovelace' } });
  const delivery = receiver.delivery();
  const { id } = await client.subscribe({ delivery });
  const key = Object.keys(SAMPLE.records).find((each) => each.endsWith(`subscription:${SAMPLE.id}`));
  const { connection } = await connectBackend(backend, 'Board');
  const fields = Object.fromEntries(await connection.read(key.replace(SAMPLE.id, id)));
  expect(fields).toHaveProperty('terms');
  for (const hidden of [delivery.secret, 'Lovelace']) expect(JSON.stringify(fields)).not.toContain(hidden);
});
