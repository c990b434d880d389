import {
  digest,
  type BackendSettings,
  type Job,
  type JobHandler,
  type Queue,
  type QueueWorker,
  type Usage,
} from '#core';
import type { ConnectionGroup } from '../connection-group.js';
import { jobLockMs, openClients, type BullMq, type QueueClients } from './bullmq.js';
import { RedisWorker } from './worker.js';

/** Takes a job's id and an expiry. */
const NOTE_WAITING = `
redis.call('HSET', KEYS[1], ARGV[1], '')
redis.call('PEXPIRE', KEYS[1], ARGV[2])`;
const WAITING_TTL_MS = 24 * 60 * 60 * 1000;

/** BullMQ cannot count by owner, so a job is named after the hash of ours that lists it while it waits. */
function nameOf(owner: string | undefined): string {
  return `waiting:${owner === undefined ? '' : digest(owner)}`;
}

/** A BullMQ queue, on the connections of the newest group. In an outage its operations fail at once. */
export class RedisQueue implements Queue {
  readonly lockMs: number;
  readonly #bullMq: BullMq;
  readonly #prefix: string;
  readonly #settings: BackendSettings;
  readonly #workers = new Set<RedisWorker>();
  #clients!: QueueClients;

  constructor(bullMq: BullMq, prefix: string, settings: BackendSettings) {
    this.lockMs = settings.lockMs;
    this.#bullMq = bullMq;
    this.#prefix = prefix;
    this.#settings = settings;
  }

  async join(group: ConnectionGroup): Promise<void> {
    this.#clients = await openClients(this.#bullMq, group, this.#prefix, this.#settings);
    for (const worker of this.#workers) worker.takeFrom(this.#clients);
  }

  async add({ id, data, owner }: Job): Promise<void> {
    const name = nameOf(owner);
    await this.#run(({ client, queue }) =>
      Promise.all([
        owner !== undefined && client.eval(NOTE_WAITING, 1, this.#keyOf(name), id, WAITING_TTL_MS),
        queue.add(name, data, { jobId: id }),
      ]),
    );
  }

  async remove({ id, owner }: Job): Promise<void> {
    await Promise.all([this.#run(({ queue }) => queue.remove(id)), this.#stopCounting(nameOf(owner), id)]);
  }

  async count(owner: string | undefined): Promise<Usage> {
    const [total, own] = await this.#run(({ client, queue }) =>
      Promise.all([
        queue.getJobCountByTypes('wait', 'delayed').then(Number),
        owner === undefined ? undefined : client.hlen(this.#keyOf(nameOf(owner))).then(Number),
      ]),
    );
    // A crash can leave a job in its owner's list.
    return { total, own: own && Math.min(own, total) };
  }

  work(handle: JobHandler, concurrency: number): QueueWorker | undefined {
    if (!this.#settings.isWorker) return undefined;
    const worker = new RedisWorker(concurrency, jobLockMs(this.#settings), ({ name, id, data }) => {
      if (name !== nameOf(undefined)) this.#stopCounting(name, id!).catch(() => {});
      return handle(data);
    });
    this.#workers.add(worker);
    worker.takeFrom(this.#clients);
    return {
      pause: () => worker.pause(),
      close: () => worker.close().finally(() => this.#workers.delete(worker)),
    };
  }

  #keyOf(jobName: string): string {
    return `${this.#prefix}:${jobName}`;
  }

  #stopCounting(jobName: string, id: string): Promise<unknown> {
    return this.#run(({ client }) => client.hdel(this.#keyOf(jobName), id));
  }

  #run<T>(operation: (clients: QueueClients) => Promise<T>): Promise<T> {
    const { group, client } = this.#clients;
    return group.watch(client, () => operation(this.#clients));
  }
}
