import type { JsonObject } from '../../support/json.js';
import { outsideRequests } from '../../support/outside-requests.js';
import { waitAtMost } from '../../support/timers.js';
import type { JobHandler, JobOutcome, QueueWorker } from '../queue.js';

const RETRY_MS = 500;
const CLOSE_MS = 2000;

/** A job from when it is taken until the queue has its outcome. Without one, its lock is to be renewed. */
export interface Report<Lock> {
  readonly lock: Lock;
  outcome?: JobOutcome;
}

export interface Taken<Lock> {
  readonly jobs: readonly { readonly lock: Lock; readonly data: JsonObject }[];
  /** When to look again, unless a notice comes first. */
  readonly dueInMs: number;
}

export interface JobSource<Lock> {
  /** How long the lock on a job lasts. It only decides when the job is given out again. */
  readonly jobLockMs: number;
  /** Applies the reports of the jobs that still have their locks, and then locks up to `freeSlots` others. */
  exchange(reports: readonly Report<Lock>[], freeSlots: number): Promise<Taken<Lock>>;
}

/**
 * One loop, in which each step reports outcomes, renews locks and takes jobs for the free slots. An outage does not
 * disturb the jobs that run: their locks run out, and they may be given to another. The connection logs every failure.
 */
export class RemoteWorker<Lock> implements QueueWorker {
  readonly #source: JobSource<Lock>;
  readonly #handle: JobHandler;
  readonly #concurrency: number;
  readonly #held = new Set<Report<Lock>>();
  readonly #loop: Promise<void>;
  #phase: 'working' | 'paused' | 'closing' | 'stopped' = 'working';
  #renewAt = 0;
  /** Whether something has happened since the last step began. */
  #isWoken = false;
  #endSleep: (() => void) | undefined;

  constructor(source: JobSource<Lock>, handle: JobHandler, concurrency: number) {
    this.#source = source;
    this.#handle = handle;
    this.#concurrency = concurrency;
    this.#loop = outsideRequests(() => this.#run());
  }

  offer(): void {
    if (this.#phase === 'working' && this.#held.size < this.#concurrency) this.#wake();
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
    return this.#phase === 'stopped' || (this.#phase === 'closing' && this.#held.size === 0);
  }

  async #run(): Promise<void> {
    while (!this.#isOver()) {
      this.#isWoken = false;
      const sleepMs = await this.#step().catch(() => RETRY_MS);
      if (sleepMs > 0 && !this.#isWoken && !this.#isOver())
        await waitAtMost(sleepMs, (done) => (this.#endSleep = done));
    }
  }

  /** Gives the time until there is more to do. */
  async #step(): Promise<number> {
    const startedAt = performance.now();
    const isRenewing = startedAt >= this.#renewAt;
    const reports = [...this.#held].filter(({ outcome }) => outcome || isRenewing);
    const finished = reports.filter(({ outcome }) => outcome);
    const freeSlots = this.#phase === 'working' ? this.#concurrency - this.#held.size + finished.length : 0;
    const { jobs, dueInMs } = await this.#source.exchange(reports, freeSlots);
    if (isRenewing) this.#renewAt = startedAt + this.#source.jobLockMs / 3;
    for (const job of finished) this.#held.delete(job);
    for (const { lock, data } of jobs) void this.#work({ lock }, data);
    return this.#held.size > 0 ? Math.min(this.#renewAt - performance.now(), dueInMs) : dueInMs;
  }

  async #work(job: Report<Lock>, data: JsonObject): Promise<void> {
    this.#held.add(job);
    job.outcome = this.#phase === 'working' ? await this.#handle(data) : { retryInMs: 0 };
    this.#wake();
  }
}
