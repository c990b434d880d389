import { ENDED } from '#core';
import type { Client, LegacyClient, ModernClient } from './client.js';
import { diagnose, droppedHeader, errorOf } from './diagnose.js';
import { Failure } from './report.js';
import { Timeout, type HttpReply } from './request.js';

/** The server writes to a new stream at once, so bytes that take this long are being held back. */
const FIRST_BYTES = { leavesStream: true, timeLimitMs: 5000 };

const BUFFERED =
  'A proxy buffers streams, so progress, questions and notices do not reach clients in time. In nginx, set ' +
  'proxy_buffering off; and keep text/event-stream out of gzip_types. ' +
  'On a host that cannot stream, give the mount streams: false.';

/** Gives false if the server itself says that it opens no stream for this request. */
async function opens(sent: Promise<HttpReply>, client: Client): Promise<boolean> {
  const reply = await sent.catch((error: unknown) => {
    throw error instanceof Timeout ? new Failure(BUFFERED) : error;
  });
  if (reply.isStream) return true;
  if (reply.status === 204 || reply.status === 405 || errorOf(reply).includes('streams: false')) return false;
  throw new Failure(diagnose(reply, client));
}

export async function checkModernStream(client: ModernClient): Promise<void> {
  const params = { notifications: { toolsListChanged: true } };
  await opens(client.ask('subscriptions/listen', params, FIRST_BYTES), client);
}

export async function checkLegacyStream(client: LegacyClient): Promise<void> {
  if (!(await opens(client.send(FIRST_BYTES), client))) return;
  // The server opens no stream for a client whose last event says that its stream has ended.
  const resumed = client.send({ ...FIRST_BYTES, headers: { 'last-event-id': `check${ENDED}` } });
  if (await opens(resumed, client)) throw new Failure(droppedHeader('Last-Event-ID'));
}
