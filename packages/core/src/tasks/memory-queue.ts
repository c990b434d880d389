import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import type { JobConsumer, JobHandler, TaskJob } from './task-store.js';

const LATER_MS = 1000;
/** A job starts when another ends or is added, and must not inherit that caller's `AsyncLocalStorage`. */
const outsideRequests = new AsyncResource('McpTask');

interface Consumer {
  readonly handle: JobHandler;
  freeSlots: number;
}

function nameOf({ taskId, round }: TaskJob): string {
  return `${taskId}-${round}`;
}

/** The jobs of one process, first in, first out. */
export class MemoryQueue {
  readonly #waiting = new Map<string, TaskJob>();
  readonly #taken = new Set<string>();
  #consumer: Consumer | undefined;

  get size(): number {
    return this.#waiting.size;
  }

  add(job: TaskJob): void {
    const name = nameOf(job);
    if (this.#waiting.has(name) || this.#taken.has(name)) return;
    this.#waiting.set(name, job);
    this.#dispatch();
  }

  delete(job: TaskJob): void {
    this.#waiting.delete(nameOf(job));
  }

  consume(handle: JobHandler, concurrency: number): JobConsumer {
    this.#consumer = { handle, freeSlots: concurrency };
    this.#dispatch();
    return { pause: () => (this.#consumer = undefined), close: async () => {} };
  }

  #dispatch(): void {
    const consumer = this.#consumer;
    for (const job of this.#waiting.values()) {
      if (!consumer?.freeSlots) return;
      void outsideRequests.runInAsyncScope(() => this.#run(job, consumer));
    }
  }

  async #run(job: TaskJob, consumer: Consumer): Promise<void> {
    this.delete(job);
    this.#taken.add(nameOf(job));
    consumer.freeSlots--;
    // The client gets its handle before a handler can hold up the event loop.
    await nextTurn();
    const outcome = await consumer.handle(job);
    consumer.freeSlots++;
    this.#dispatch();

    if (outcome === 'later') await delay(LATER_MS, undefined, { ref: false });
    this.#taken.delete(nameOf(job));
    if (outcome !== 'done') this.add(job);
  }
}
