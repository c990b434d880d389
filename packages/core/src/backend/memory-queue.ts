import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Usage } from '../support/fair-share.js';
import { outsideRequests } from '../support/outside-requests.js';
import { startTimer } from '../support/timers.js';
import { DEFAULT_LOCK_MS } from './options.js';
import type { Job, JobHandler, Queue, QueueWorker } from './queue.js';

interface Worker {
  readonly handle: JobHandler;
  freeSlots: number;
}

/** The jobs of one process, first in, first out. */
export class MemoryQueue implements Queue {
  readonly lockMs: number = DEFAULT_LOCK_MS;
  readonly #countByOwner = new Map<string, number>();
  readonly #workers = new Set<Worker>();
  readonly #running = new Set<string>();
  readonly #delayed = new Map<string, NodeJS.Timeout>();
  #waiting = new Map<string, Job>();

  async add(job: Job): Promise<void> {
    if (this.#waiting.has(job.id) || this.#delayed.has(job.id) || this.#running.has(job.id)) return;
    this.#waiting.set(job.id, job);
    this.#tally(job, 1);
    this.#dispatch();
  }

  async remove({ id }: Job): Promise<void> {
    this.#takeOut(id);
  }

  async count(owner: string | undefined): Promise<Usage> {
    const own = owner === undefined ? undefined : (this.#countByOwner.get(owner) ?? 0);
    return { total: this.#waiting.size + this.#delayed.size, own };
  }

  work(handle: JobHandler, concurrency: number): QueueWorker {
    const worker = { handle, freeSlots: concurrency };
    const pause = (): void => void this.#workers.delete(worker);
    this.#workers.add(worker);
    this.#dispatch();
    return { pause, close: async () => pause() };
  }

  #takeOut(id: string): void {
    const job = this.#waiting.get(id);
    if (job) this.#tally(job, -1);
    this.#waiting.delete(id);
    clearTimeout(this.#delayed.get(id));
    this.#delayed.delete(id);
  }

  #tally({ owner }: Job, change: number): void {
    if (owner === undefined) return;
    const count = (this.#countByOwner.get(owner) ?? 0) + change;
    if (count > 0) this.#countByOwner.set(owner, count);
    else this.#countByOwner.delete(owner);
  }

  #dispatch(): void {
    for (const worker of this.#workers) {
      for (const job of this.#waiting.values()) {
        if (worker.freeSlots === 0) break;
        void outsideRequests(() => this.#run(job, worker));
      }
    }
  }

  async #run({ id, data }: Job, worker: Worker): Promise<void> {
    this.#takeOut(id);
    this.#running.add(id);
    worker.freeSlots--;
    // Whoever added the job goes on before a handler can hold up the event loop.
    await nextTurn();
    const outcome = await worker.handle(data);
    worker.freeSlots++;
    this.#running.delete(id);
    if (outcome !== 'done') this.#retry({ id, data }, outcome.retryInMs);
    this.#dispatch();
  }

  #retry(job: Job, delayMs: number): void {
    if (delayMs === 0) {
      this.#waiting = new Map([[job.id, job], ...this.#waiting]);
      return;
    }
    const timer = startTimer(delayMs, () => {
      this.#delayed.delete(job.id);
      void this.add(job);
    });
    this.#delayed.set(job.id, timer.unref());
  }
}
