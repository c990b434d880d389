import type { Job as BullJob, Queue, Worker } from 'bullmq';
import {
  digest,
  randomId,
  startTimer,
  type BackendSettings,
  type Job,
  type JsonObject,
  type Usage,
} from '#core';
import { CONNECT_MS, RemoteQueue, type Reconnector, type Report, type Taken } from '#core/remote';
import type { RedisClients } from './clients.js';

export type BullMq = typeof import('bullmq');

/** Our name for a queue is in its prefix, as a hash tag that keeps its keys on one node of a cluster. */
const QUEUE_NAME = 'queue';
/** Notices wake a worker. It also looks about this often, for the jobs of a worker that has gone. */
const POLL_MS = 1000;
/** Takes a job's id and an expiry. */
const NOTE_WAITING = `
redis.call('HSET', KEYS[1], ARGV[1], '')
redis.call('PEXPIRE', KEYS[1], ARGV[2])`;
const WAITING_TTL_MS = 24 * 60 * 60 * 1000;

/** BullMQ's objects on the connections of one session. They end with it. */
interface Opened {
  readonly clients: RedisClients;
  readonly queue: Queue<JsonObject>;
  /** Has no processor. Its own loop would retry a refusal without a pause, and reconnect unseen. */
  readonly worker: Worker<JsonObject> | undefined;
}

interface Lock {
  readonly job: BullJob<JsonObject>;
  readonly token: string;
  readonly clients: RedisClients;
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

/** BullMQ cannot count by owner, so a job is named after the hash of ours that lists it while it waits. */
function nameOf(owner: string | undefined): string {
  return `waiting:${owner === undefined ? '' : digest(owner)}`;
}

/** A BullMQ queue, whose jobs are taken by hand. */
export class RedisQueue extends RemoteQueue<Lock> {
  readonly #bullMq: BullMq;
  readonly #redis: Reconnector<RedisClients>;
  readonly #prefix: string;
  #opened: Opened | undefined;
  /** BullMQ gives one job for each command. More are sent together for as long as they all find one. */
  #takesAtOnce = 2;
  /** When to look for jobs next, by `performance.now`. */
  #lookAt = 0;

  constructor(bullMq: BullMq, redis: Reconnector<RedisClients>, prefix: string, settings: BackendSettings) {
    super(settings);
    this.#bullMq = bullMq;
    this.#redis = redis;
    this.#prefix = prefix;
  }

  /** Moves the queue to the connections of a new session. */
  async open(clients: RedisClients): Promise<void> {
    // The version check needs INFO.
    const options = { connection: clients.store, prefix: this.#prefix, skipVersionCheck: true };
    const queue = new this.#bullMq.Queue<JsonObject>(QUEUE_NAME, {
      ...options,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      streams: { events: { maxLen: 100 } },
    });
    // BullMQ only repeats the client's errors here, and the session has those.
    await clients.setUp(queue.on('error', () => {}).waitUntilReady());
    this.#opened = { clients, queue, worker: undefined };
    if (!this.isWorker) return;

    const worker = new this.#bullMq.Worker<JsonObject>(QUEUE_NAME, null, {
      ...options,
      autorun: false,
      lockDuration: this.jobLockMs,
      stalledInterval: Math.ceil(this.jobLockMs / 2),
      // An outage stalls jobs too, so their handlers decide when to give up.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    });
    worker.on('error', () => {});
    clients.session.onEnd(() => void worker.close(true).catch(() => {}));
    await clients.setUp(worker.waitUntilReady(), CONNECT_MS);
    worker.startStalledCheckTimer().catch(() => {});
    this.#opened = { clients, queue, worker };
  }

  async add({ id, data, owner }: Job): Promise<void> {
    const name = nameOf(owner);
    await this.#run(async ({ clients, queue }) => {
      await Promise.all([
        owner !== undefined && clients.store.eval(NOTE_WAITING, 1, this.#keyOf(name), id, WAITING_TTL_MS),
        queue.add(name, data, { jobId: id }),
      ]);
      clients.announceJobs(this.#prefix);
    });
  }

  async remove({ id, owner }: Job): Promise<void> {
    await Promise.all([this.#run(({ queue }) => queue.remove(id)), this.#stopCounting(nameOf(owner), id)]);
  }

  async count(owner: string | undefined): Promise<Usage> {
    const [total, own] = await this.#run(({ clients, queue }) =>
      Promise.all([
        queue.getJobCountByTypes('wait', 'delayed').then(Number),
        owner === undefined ? undefined : clients.store.hlen(this.#keyOf(nameOf(owner))).then(Number),
      ]),
    );
    // A crash can leave a job in its owner's list.
    return { total, own: own && Math.min(own, total) };
  }

  async exchange(reports: readonly Report<Lock>[], freeSlots: number): Promise<Taken<Lock>> {
    // The locks of an earlier session run out, and BullMQ gives their jobs out again.
    const live = reports.filter(({ lock }) => !lock.clients.session.hasEnded);
    // BullMQ's own errors say that the job or its lock is gone, which is no fault of the connection.
    const reported = Promise.all(live.map((report) => this.#run(() => this.#report(report).catch(() => {}))));
    if (live.some(({ outcome }) => typeof outcome === 'object' && outcome.retryInMs === 0)) {
      // A job that is handed back goes first.
      await reported;
      this.#lookAt = 0;
    }
    const isDue = freeSlots > 0 && performance.now() >= this.#lookAt;
    const [locks] = await Promise.all([isDue ? this.#takeSome(freeSlots) : [], reported]);
    const dueInMs = freeSlots > 0 ? this.#lookAt - performance.now() : POLL_MS;
    return { jobs: locks.map((lock) => ({ lock, data: lock.job.data })), dueInMs };
  }

  override wake(): void {
    this.#lookAt = 0;
    super.wake();
  }

  async #takeSome(freeSlots: number): Promise<Lock[]> {
    this.#lookAt = performance.now() + POLL_MS * (0.5 + Math.random());
    const length = Math.min(freeSlots, this.#takesAtOnce);
    const takes = Array.from({ length }, () => this.#run((opened) => this.#take(opened)));
    const locks = (await Promise.all(takes)).filter((lock) => lock !== undefined);
    const mayHaveMore = locks.length === length;
    if (mayHaveMore) this.#lookAt = 0;
    this.#takesAtOnce = mayHaveMore ? 2 * length : 2;
    return locks;
  }

  async #take({ clients, worker }: Opened): Promise<Lock | undefined> {
    const token = randomId();
    const job = await worker!.getNextJob(token, { block: false });
    if (job && job.name !== nameOf(undefined)) this.#stopCounting(job.name, job.id!).catch(() => {});
    return job && { job, token, clients };
  }

  async #report({ lock: { job, token, clients }, outcome }: Report<Lock>): Promise<void> {
    if (!outcome) await job.extendLock(token, this.jobLockMs);
    else if (outcome === 'done') await job.moveToCompleted(null, token, false);
    else if (outcome.retryInMs === 0)
      await job.moveToWait(token).then(() => clients.announceJobs(this.#prefix));
    else {
      await job.moveToDelayed(Date.now() + outcome.retryInMs, token);
      // At random, so that the worker which hears a notice first does not get the job every time.
      startTimer(outcome.retryInMs * (1 + Math.random() / 4), () =>
        clients.announceJobs(this.#prefix),
      ).unref();
    }
  }

  #keyOf(jobName: string): string {
    return `${this.#prefix}:${jobName}`;
  }

  #stopCounting(jobName: string, id: string): Promise<unknown> {
    return this.#run(({ clients }) => clients.store.hdel(this.#keyOf(jobName), id));
  }

  #run<T>(operation: (opened: Opened) => Promise<T>): Promise<T> {
    return this.#redis.run((clients) => clients.watch(operation(this.#opened!)));
  }
}
