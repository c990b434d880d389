import { AsyncResource } from 'node:async_hooks';
import {
  randomId,
  waitAtMost,
  type JobHandler,
  type JobOutcome,
  type JsonObject,
  type QueueWorker,
} from '#core';
import type { Row } from './session.js';

/** Notices wake a worker. It also looks this often, for the jobs of a worker that has died. */
const LONGEST_SLEEP_MS = 5000;
/** A job that is due and was not given to us is being given to another. */
const SHORTEST_SLEEP_MS = 20;
const RETRY_MS = 500;
const CLOSE_MS = 2000;

/** A queue can be opened during a request, whose `AsyncLocalStorage` its jobs must not inherit. */
const outsideRequests = new AsyncResource('McpJob');

/** A job from when it is taken until Postgres has its outcome. */
interface Taken {
  readonly id: string;
  readonly lock: string;
  outcome?: JobOutcome;
}

/**
 * One loop, in which each query reports outcomes, renews locks and takes jobs for the free slots. An outage does not
 * disturb the jobs that run: their locks run out, and they may be given to another. The connection logs every failure.
 */
export class PostgresWorker implements QueueWorker {
  readonly #exchange: (args: unknown[]) => Promise<Row[]>;
  readonly #handle: JobHandler;
  readonly #concurrency: number;
  readonly #lockMs: number;
  readonly #taken = new Set<Taken>();
  readonly #loop: Promise<void>;
  #phase: 'working' | 'paused' | 'closing' | 'stopped' = 'working';
  #renewAt = 0;
  /** Whether something has happened since the last query began. */
  #isWoken = false;
  #endSleep: (() => void) | undefined;

  constructor(
    exchange: (args: unknown[]) => Promise<Row[]>,
    handle: JobHandler,
    concurrency: number,
    lockMs: number,
  ) {
    this.#exchange = exchange;
    this.#handle = handle;
    this.#concurrency = concurrency;
    this.#lockMs = lockMs;
    this.#loop = outsideRequests.runInAsyncScope(() => this.#run());
  }

  offer(): void {
    if (this.#phase === 'working' && this.#taken.size < this.#concurrency) this.#wake();
  }

  pause(): void {
    if (this.#phase === 'working') this.#phase = 'paused';
  }

  async close(): Promise<void> {
    if (this.#phase !== 'stopped') this.#phase = 'closing';
    this.#wake();
    await waitAtMost(CLOSE_MS, (resolve) => void this.#loop.then(resolve));
    this.stop();
  }

  stop(): void {
    this.#phase = 'stopped';
    this.#wake();
  }

  #wake(): void {
    this.#isWoken = true;
    this.#endSleep?.();
  }

  #isOver(): boolean {
    return this.#phase === 'stopped' || (this.#phase === 'closing' && this.#taken.size === 0);
  }

  async #run(): Promise<void> {
    while (!this.#isOver()) {
      this.#isWoken = false;
      const sleepMs = await this.#step().catch(() => RETRY_MS);
      if (!this.#isWoken && !this.#isOver()) await waitAtMost(sleepMs, (done) => (this.#endSleep = done));
    }
  }

  /** Gives the time until there is more to do. */
  async #step(): Promise<number> {
    const startedAt = performance.now();
    const isRenewing = startedAt >= this.#renewAt;
    const reported = [...this.#taken].filter(({ outcome }) => outcome || isRenewing);
    const finished = reported.filter(({ outcome }) => outcome);
    const free = this.#phase === 'working' ? this.#concurrency - this.#taken.size + finished.length : 0;
    const lock = randomId();
    const rows = await this.#exchange([
      reported.map((job) => job.id),
      reported.map((job) => job.lock),
      reported.map(({ outcome = 'renew' }) => (typeof outcome === 'string' ? outcome : 'retry')),
      reported.map(({ outcome }) => (typeof outcome === 'object' ? outcome.retryInMs : this.#lockMs)),
      free,
      lock,
      this.#lockMs,
    ]);
    if (isRenewing) this.#renewAt = startedAt + this.#lockMs / 3;
    for (const job of finished) this.#taken.delete(job);

    let sleepMs = LONGEST_SLEEP_MS;
    for (const { job_id: id, job_data: data, due_in_ms: dueInMs } of rows) {
      if (id) void this.#work({ id, lock }, JSON.parse(data!) as JsonObject);
      else if (dueInMs) sleepMs = Math.min(Math.max(Number(dueInMs), SHORTEST_SLEEP_MS), sleepMs);
    }
    return this.#taken.size > 0 ? Math.min(this.#renewAt - performance.now(), sleepMs) : sleepMs;
  }

  async #work(job: Taken, data: JsonObject): Promise<void> {
    this.#taken.add(job);
    job.outcome = this.#phase === 'working' ? await this.#handle(data) : { retryInMs: 0 };
    this.#wake();
  }
}
