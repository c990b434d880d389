import type { Usage } from '../../support/fair-share.js';
import type { BackendSettings } from '../options.js';
import type { Job, JobHandler, Queue, QueueWorker } from '../queue.js';
import { RemoteWorker, type JobSource, type Report, type Taken } from './worker.js';

const SHORTEST_LOCK_MS = 300;

/** A queue in a database, whose workers are woken by notices. In an outage its operations fail at once. */
export abstract class RemoteQueue<Lock> implements Queue, JobSource<Lock> {
  readonly lockMs: number;
  readonly jobLockMs: number;
  protected readonly isWorker: boolean;
  readonly #workers = new Set<RemoteWorker<Lock>>();

  constructor({ lockMs, isWorker }: BackendSettings) {
    this.lockMs = lockMs;
    this.jobLockMs = Math.max(Math.ceil(lockMs / 4), SHORTEST_LOCK_MS);
    this.isWorker = isWorker;
  }

  abstract add(job: Job): Promise<void>;
  abstract remove(job: Job): Promise<void>;
  abstract count(owner: string | undefined): Promise<Usage>;
  abstract exchange(reports: readonly Report<Lock>[], freeSlots: number): Promise<Taken<Lock>>;

  work(handle: JobHandler, concurrency: number): QueueWorker | undefined {
    if (!this.isWorker) return undefined;
    const worker = new RemoteWorker(this, handle, concurrency);
    this.#workers.add(worker);
    return {
      pause: () => worker.pause(),
      close: () => worker.close().finally(() => this.#workers.delete(worker)),
    };
  }

  /** Tells the workers that there may be jobs. */
  wake(): void {
    for (const worker of this.#workers) worker.offer();
  }

  stop(): void {
    for (const worker of this.#workers) worker.stop();
  }
}
