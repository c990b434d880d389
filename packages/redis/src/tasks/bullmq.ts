import type { Queue, Worker } from 'bullmq';
import type { TaskJob } from '#tasks';
import type { ConnectionGroup } from '../connection-group.js';
import type { Client } from '../target.js';

export type BullMq = typeof import('bullmq');

/** The hash tag keeps the queue's keys on one node of a cluster. */
export const QUEUE_PREFIX = '{tasks}';
const QUEUE_NAME = 'queue';

/** How long an idle worker waits to be woken. It then looks for itself, since a delayed job wakes nobody. */
export const IDLE_WAIT_MS = 1000;

export interface QueueSettings {
  readonly isWorker: boolean;
  readonly lockMs: number;
}

/** BullMQ's objects on the connections of one group. They start no timers, and so need no closing. */
export interface QueueClients {
  readonly group: ConnectionGroup;
  readonly client: Client;
  readonly queue: Queue<TaskJob>;
}

export interface WorkerClients extends QueueClients {
  /** Only hands out jobs. Its own loop would retry without a pause, and take an outage for a worker's death. */
  readonly worker: Worker<TaskJob>;
  /** The connection on which the worker waits to be woken. */
  readonly waiter: Client;
}

/** Those who use only `redisBackend` need not install it. */
export async function loadBullMq(): Promise<BullMq> {
  let bullMq: BullMq;
  try {
    bullMq = await import('bullmq');
  } catch (cause) {
    throw new Error('redisTasks could not load BullMQ. Install it: npm install bullmq', { cause });
  }
  if (typeof bullMq.Job.prototype.moveToWait === 'function') return bullMq;
  throw new Error('redisTasks needs BullMQ 5.56 or later. Update it: npm install bullmq@5');
}

export async function openClients(
  bullMq: BullMq,
  group: ConnectionGroup,
  namespace: string,
  { isWorker, lockMs }: QueueSettings,
): Promise<QueueClients | WorkerClients> {
  const client = await group.addClient();
  // The version check needs INFO.
  const options = { connection: client, prefix: namespace + QUEUE_PREFIX, skipVersionCheck: true };
  const queue = new bullMq.Queue<TaskJob>(QUEUE_NAME, {
    ...options,
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    streams: { events: { maxLen: 100 } },
  });
  // BullMQ only repeats the client's errors here, and the group has those.
  await group.setUp(queue.on('error', () => {}).waitUntilReady());
  if (!isWorker) return { group, client, queue };

  const waiter = await group.addClient({ blockMs: IDLE_WAIT_MS });
  // A worker asks for a second connection to wait on, which would be outside the group. Ours never waits.
  Object.assign(client, { duplicate: () => client });
  const worker = new bullMq.Worker<TaskJob>(QUEUE_NAME, null, {
    ...options,
    autorun: false,
    lockDuration: lockMs,
  });
  await group.setUp(worker.on('error', () => {}).waitUntilReady());
  return { group, client, queue, worker, waiter };
}
