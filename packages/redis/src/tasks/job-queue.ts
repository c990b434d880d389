import type { Usage } from '#core';
import type { JobConsumer, JobHandler, Owner, TaskJob } from '#tasks';
import type { ConnectionGroup } from '../connection-group.js';
import {
  openClients,
  type BullMq,
  type QueueClients,
  type QueueSettings,
  type WorkerClients,
} from './bullmq.js';
import { JobRunner } from './job-runner.js';
import { BUSY_KEY } from './put-off-jobs.js';

/**
 * Takes the start of the queue's keys. Gives the number of waiting jobs, and how many are in an owner's list.
 * Workers do not keep those lists. Jobs run in order, so those that have been taken are dropped from the front here.
 * A job that is put off runs out of order, so a few of those go to the back, where they hide no others.
 */
const COUNT = `
local total = redis.call('LLEN', KEYS[1]) + redis.call('ZCARD', KEYS[2])
if not KEYS[3] then return { total } end
local moves = 4
while true do
  local id = redis.call('LINDEX', KEYS[3], 0)
  if not id then break end
  if redis.call('EXISTS', ARGV[1] .. id) > redis.call('EXISTS', ARGV[1] .. id .. ':lock') then
    if moves == 0 or not redis.call('ZSCORE', KEYS[2], id) then break end
    moves = moves - 1
    redis.call('RPUSH', KEYS[3], id)
  end
  redis.call('LREM', KEYS[3], 1, id)
end
return { total, math.min(total, redis.call('LLEN', KEYS[3])) }`;

/** Takes a job's id and the list's expiry. */
const ADD_TO_LIST = `
redis.call('RPUSH', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])`;
const LIST_TTL_MS = 24 * 60 * 60 * 1000;

function listOf(owner: string): string {
  return `owner:${owner}`;
}

function idOf({ taskId, round }: TaskJob): string {
  return `${taskId}-${round}`;
}

/** One server's BullMQ queue, on the connections of the newest group. In an outage its operations fail at once. */
export class JobQueue {
  readonly #bullMq: BullMq;
  readonly #namespace: string;
  readonly #settings: QueueSettings;
  #clients!: QueueClients | WorkerClients;
  #runner: JobRunner | undefined;

  constructor(bullMq: BullMq, namespace: string, settings: QueueSettings) {
    this.#bullMq = bullMq;
    this.#namespace = namespace;
    this.#settings = settings;
  }

  async join(group: ConnectionGroup): Promise<void> {
    const clients = (this.#clients = await openClients(this.#bullMq, group, this.#namespace, this.#settings));
    if ('worker' in clients) await this.#runner?.moveTo(clients);
  }

  async count(owner: Owner): Promise<Usage> {
    const [total, own] = await this.#run(({ client, queue }) => {
      const keys = ['wait', 'delayed', ...(owner === undefined ? [] : [listOf(owner)])];
      const reply = client.eval(COUNT, keys.length, ...keys.map((key) => queue.toKey(key)), queue.toKey(''));
      return reply as Promise<unknown[]>;
    });
    return { total: Number(total), own: owner === undefined ? undefined : Number(own) };
  }

  async add(job: TaskJob, owner: Owner): Promise<void> {
    const bytes = job.answers ? Buffer.byteLength(JSON.stringify(job.answers)) : 0;
    await this.#run(({ queue }) => queue.add('task', job, { jobId: idOf(job) }), bytes);
    if (owner === undefined) return;
    // The job is queued and will run, so a failure to count it must not fail the call.
    await this.#run(({ client, queue }) =>
      client.eval(ADD_TO_LIST, 1, queue.toKey(listOf(owner)), idOf(job), LIST_TTL_MS),
    ).catch(() => {});
  }

  async remove(job: TaskJob, owner: Owner): Promise<void> {
    await this.#run(({ queue }) => queue.remove(idOf(job)));
    if (owner === undefined) return;
    await this.#run(({ client, queue }) => client.lrem(queue.toKey(listOf(owner)), 0, idOf(job)));
  }

  async hasBusyWorker(): Promise<boolean> {
    return Number(await this.#run(({ client, queue }) => client.exists(queue.toKey(BUSY_KEY)))) === 1;
  }

  consume(handle: JobHandler, concurrency: number): JobConsumer | undefined {
    if (!('worker' in this.#clients)) return undefined;
    return (this.#runner = new JobRunner(this.#clients, handle, concurrency, this.#settings.lockMs));
  }

  async close(): Promise<void> {
    await this.#runner?.close();
  }

  #run<T>(operation: (clients: QueueClients) => Promise<T>, bytes: number = 0): Promise<T> {
    const { group, client } = this.#clients;
    return group.watch(client, operation(this.#clients), { bytes });
  }
}
