import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import type { Usage } from '#core';
import type { JobConsumer, JobHandler, Owner, TaskJob } from './task-store.js';

/** A job starts when another ends or is added, and must not inherit that caller's `AsyncLocalStorage`. */
const outsideRequests = new AsyncResource('McpTask');

interface Consumer {
  readonly handle: JobHandler;
  freeSlots: number;
}

interface Queued {
  readonly job: TaskJob;
  readonly owner: Owner;
}

function nameOf({ taskId, round }: TaskJob): string {
  return `${taskId}-${round}`;
}

/** The jobs of one process, first in, first out. */
export class MemoryQueue {
  /** By the id of the task, whose rounds come one after another. */
  readonly #waiting = new Map<string, Queued>();
  readonly #countByOwner = new Map<Owner, number>();
  readonly #taken = new Set<string>();
  #consumer: Consumer | undefined;

  count(owner: Owner): Usage {
    const own = owner === undefined ? undefined : (this.#countByOwner.get(owner) ?? 0);
    return { total: this.#waiting.size, own };
  }

  add(job: TaskJob, owner: Owner): void {
    if ((this.#waiting.get(job.taskId)?.job.round ?? -1) >= job.round || this.#taken.has(nameOf(job))) return;
    this.delete(job.taskId);
    this.#waiting.set(job.taskId, { job, owner });
    this.#countByOwner.set(owner, (this.#countByOwner.get(owner) ?? 0) + 1);
    this.#dispatch();
  }

  delete(taskId: string): void {
    const queued = this.#waiting.get(taskId);
    if (!queued) return;
    this.#waiting.delete(taskId);
    const left = this.#countByOwner.get(queued.owner)! - 1;
    if (left > 0) this.#countByOwner.set(queued.owner, left);
    else this.#countByOwner.delete(queued.owner);
  }

  consume(handle: JobHandler, concurrency: number): JobConsumer {
    this.#consumer = { handle, freeSlots: concurrency };
    this.#dispatch();
    return { pause: () => (this.#consumer = undefined), close: async () => {} };
  }

  #dispatch(): void {
    const consumer = this.#consumer;
    for (const queued of this.#waiting.values()) {
      if (!consumer?.freeSlots) return;
      void outsideRequests.runInAsyncScope(() => this.#run(queued, consumer));
    }
  }

  async #run({ job, owner }: Queued, consumer: Consumer): Promise<void> {
    this.delete(job.taskId);
    this.#taken.add(nameOf(job));
    consumer.freeSlots--;
    // The client gets its handle before a handler can hold up the event loop.
    await nextTurn();
    const outcome = await consumer.handle(job);
    consumer.freeSlots++;
    this.#dispatch();

    if (typeof outcome === 'object') await delay(outcome.retryInMs, undefined, { ref: false });
    this.#taken.delete(nameOf(job));
    if (outcome !== 'done') this.add(job, owner);
  }
}
