import type { Queue, Worker } from 'bullmq';
import type { BackendSettings, JsonObject } from '#core';
import type { ConnectionGroup } from '../connection-group.js';
import type { Client } from '../target.js';

export type BullMq = typeof import('bullmq');

/** Our name for a queue is in its prefix, as a hash tag that keeps its keys on one node of a cluster. */
const QUEUE_NAME = 'queue';
const SHORTEST_LOCK_MS = 300;

/** BullMQ's objects on the connections of one group. They end with it. */
export interface QueueClients {
  readonly group: ConnectionGroup;
  readonly client: Client;
  readonly queue: Queue<JsonObject>;
  /** Has no processor. We take its jobs by hand, since its own loop retries a refusal without a pause. */
  readonly worker: Worker<JsonObject> | undefined;
}

/** Those who have no use for a queue need not install it. */
export async function loadBullMq(caller: string): Promise<BullMq> {
  let bullMq: BullMq;
  try {
    bullMq = await import('bullmq');
  } catch (cause) {
    throw new Error(`${caller} needs BullMQ for its queue. Install it: npm install bullmq`, { cause });
  }
  if (typeof bullMq.Job.prototype.moveToWait === 'function') return bullMq;
  throw new Error(`${caller} needs BullMQ 5.56 or later. Update it: npm install bullmq@5`);
}

/** How long BullMQ's own lock on a job lasts. It only decides when the job is given out again. */
export function jobLockMs({ lockMs }: BackendSettings): number {
  return Math.max(Math.ceil(lockMs / 4), SHORTEST_LOCK_MS);
}

export async function openClients(
  bullMq: BullMq,
  group: ConnectionGroup,
  prefix: string,
  settings: BackendSettings,
): Promise<QueueClients> {
  const client = await group.addClient();
  // The version check needs INFO.
  const options = { connection: client, prefix, skipVersionCheck: true };
  const queue = new bullMq.Queue<JsonObject>(QUEUE_NAME, {
    ...options,
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    streams: { events: { maxLen: 100 } },
  });
  // BullMQ only repeats the client's errors here, and the group has those.
  await group.setUp(queue.on('error', () => {}).waitUntilReady());
  if (!settings.isWorker) return { group, client, queue, worker: undefined };

  const lockDuration = jobLockMs(settings);
  const worker = new bullMq.Worker<JsonObject>(QUEUE_NAME, null, {
    ...options,
    autorun: false,
    lockDuration,
    stalledInterval: Math.ceil(lockDuration / 2),
    // An outage stalls jobs too, so their handlers decide when to give up.
    maxStalledCount: Number.MAX_SAFE_INTEGER,
  });
  group.onEnd(() => worker.close(true));
  await group.setUp(worker.on('error', () => {}).waitUntilReady());
  return { group, client, queue, worker };
}
