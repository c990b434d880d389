import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import type { JobConsumer, JobHandler, JobOutcome, TaskJob } from '#tasks';
import type { Job } from 'bullmq';
import { backOff } from '../backoff.js';
import { withDeadline } from '../deadline.js';
import { IDLE_WAIT_MS, type WorkerClients } from './bullmq.js';
import { JobLocks } from './job-locks.js';
import { PutOffJobs } from './put-off-jobs.js';

/** A job that a later release has queued waits for a worker of that release. */
const UNKNOWN_VERSION: JobOutcome = { retryInMs: 10_000 };
/** A worker fetches as soon as a job ends, and would otherwise get back the one that it has just given up. */
const HEAD_START_MS = 50;

interface Taken {
  readonly job: Job<TaskJob>;
  readonly token: string;
  readonly lost: AbortSignal;
  /** The connections that `job` is bound to. */
  readonly clients: WorkerClients;
}

/**
 * Takes jobs from the queue, runs them and settles them. An outage does not disturb those that run.
 * The connection group logs every failure, so the loops here only back off and try again.
 */
export class JobRunner implements JobConsumer {
  readonly #handle: JobHandler;
  readonly #concurrency: number;
  readonly #locks: JobLocks;
  readonly #putOff = new PutOffJobs();
  readonly #closing = new AbortController();
  /** Each lane runs one job after another, until the queue is empty. */
  readonly #lanes = new Set<Promise<void>>();
  readonly #renewals: NodeJS.Timeout;
  #clients: WorkerClients;
  #onLaneFree: (() => void) | undefined;
  #isPaused = false;
  #isRenewing = false;

  constructor(clients: WorkerClients, handle: JobHandler, concurrency: number, lockMs: number) {
    this.#clients = clients;
    this.#handle = handle;
    this.#concurrency = concurrency;
    this.#locks = new JobLocks(lockMs);
    setMaxListeners(0, this.#closing.signal);
    this.#renewals = setInterval(() => void this.#renew(), this.#locks.turnMs).unref();
    void this.#renew();
    void this.#watchPutOff();
    void this.#fillLanes();
  }

  /** Goes on with new connections. The locks come first, or this worker could take a job that it is running. */
  async moveTo(clients: WorkerClients): Promise<void> {
    await this.#locks.renew(clients, true).catch(() => {});
    this.#clients = clients;
  }

  pause(): void {
    this.#isPaused = true;
  }

  /** Jobs that cannot be handed back now go to another worker when their locks run out. */
  async close(): Promise<void> {
    this.pause();
    await withDeadline(Promise.all(this.#lanes)).catch(() => {});
    clearInterval(this.#renewals);
    this.#closing.abort();
  }

  async #renew(): Promise<void> {
    if (this.#isRenewing) return;
    this.#isRenewing = true;
    await this.#locks.renew(this.#clients, false).catch(() => {});
    this.#isRenewing = false;
  }

  async #watchPutOff(): Promise<void> {
    const { signal } = this.#closing;
    while (!this.#isPaused) {
      await this.#putOff.look(this.#clients, this.#lanes.size >= this.#concurrency).catch(() => {});
      await delay(IDLE_WAIT_MS, undefined, { signal, ref: false }).catch(() => {});
    }
  }

  async #fillLanes(): Promise<void> {
    for (let failures = 0; !this.#isPaused;) {
      if (this.#lanes.size >= this.#concurrency) {
        await new Promise<void>((resolve) => (this.#onLaneFree = resolve));
        continue;
      }
      try {
        const first = this.#take();
        this.#addLane(first);
        if (!(await first)) await this.#waitForJob();
        failures = 0;
      } catch {
        await backOff(++failures, this.#closing.signal);
      }
    }
  }

  #addLane(first: Promise<Taken | undefined>): void {
    const lane = this.#runLane(first)
      .catch(() => {})
      .then(() => {
        this.#lanes.delete(lane);
        this.#onLaneFree?.();
      });
    this.#lanes.add(lane);
  }

  async #runLane(first: Promise<Taken | undefined>): Promise<void> {
    for (let taken = await first; taken;) {
      const { job, token, lost } = taken;
      const outcome = job.data.v === 1 ? await this.#handle(job.data, lost) : UNKNOWN_VERSION;
      if (typeof outcome === 'object') this.#putOff.markTried(job.id!);
      this.#locks.release(token);
      const settled = lost.aborted ? undefined : this.#settle(taken, outcome);
      if (outcome === 'elsewhere' && !this.#isPaused) await Promise.all([settled, delay(HEAD_START_MS)]);
      // The next job is fetched in the same round trip that settles this one.
      taken = await this.#take().finally(() => settled);
    }
  }

  async #take(): Promise<Taken | undefined> {
    if (this.#isPaused) return undefined;
    const clients = this.#clients;
    const forward = this.#putOff.bringForward(clients);
    if (forward) await forward;
    const token = this.#locks.newToken();
    const job = await clients.group.watch(clients.client, clients.worker.getNextJob(token, { block: false }));
    return job ? { job, token, clients, lost: this.#locks.hold(token, job) } : undefined;
  }

  /** BullMQ sets a marker with each new job, and the worker that pops it is the one to look. */
  async #waitForJob(): Promise<void> {
    const { group, waiter, queue } = this.#clients;
    const marker = queue.toKey('marker');
    const popped = waiter.bzpopmin(marker, IDLE_WAIT_MS / 1000);
    const wasWoken = await group.watch(waiter, popped, { blockMs: IDLE_WAIT_MS });
    if (wasWoken && this.#isPaused) await group.watch(waiter, waiter.zadd(marker, 0, '0'));
  }

  /** Tries until Redis has it, since a job that is left active waits for its lock to run out. */
  async #settle(taken: Taken, outcome: JobOutcome): Promise<void> {
    const { signal } = this.#closing;
    for (let failures = 1; !signal.aborted; failures++) {
      const clients = this.#clients;
      try {
        return await clients.group.watch(clients.client, move(taken, outcome, clients));
      } catch {
        await backOff(failures, signal);
      }
    }
  }
}

async function move(taken: Taken, outcome: JobOutcome, clients: WorkerClients): Promise<void> {
  const { token } = taken;
  const job = taken.clients === clients ? taken.job : await clients.queue.getJob(taken.job.id!);
  try {
    if (outcome === 'done') await job?.moveToCompleted(null, token, false);
    else if (outcome === 'elsewhere') await job?.moveToWait(token);
    else await job?.moveToDelayed(Date.now() + outcome.retryInMs, token);
  } catch (error) {
    // BullMQ's own errors say that the job or its lock is gone. One without a lock is put back in the queue.
    if ((error as Error).name === 'ReplyError' || clients.client.status !== 'ready') throw error;
  }
}
