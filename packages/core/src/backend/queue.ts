import type { Usage } from '../support/fair-share.js';
import type { JsonObject } from '../support/json.js';

/** A small pointer to work. It counts towards no quota, so anything large belongs in a record. */
export interface Job {
  /** Letters, digits, `_` and `-`, and not digits alone. */
  readonly id: string;
  readonly data: JsonObject;
  /** The caller in whose `count` it is while it waits for its first run. */
  readonly owner?: string | undefined;
}

/** A job is over, or is given out again after a time. With 0 it goes first, and to another worker if one is free. */
export type JobOutcome = 'done' | { readonly retryInMs: number };

/** Never rejects. It runs outside the `AsyncLocalStorage` of whoever added the job. */
export type JobHandler = (data: JsonObject) => Promise<JobOutcome>;

/**
 * Gives jobs to workers in order, at least once. A job is given out again when its worker has been silent for
 * a quarter of `lockMs` or so, although that worker may only be cut off. Work that must not overlap needs a
 * lease in its own record.
 */
export interface Queue {
  /** How long a silent worker is to be taken for alive. */
  readonly lockMs: number;
  /** Does nothing if a job with this id is waiting or running. */
  add(job: Job): Promise<void>;
  /** Takes a job out of the queue, unless a worker has it. */
  remove(job: Job): Promise<void>;
  /** How many jobs are not with a worker, and how many are this owner's. */
  count(owner: string | undefined): Promise<Usage>;
  /** Starts to take jobs. Gives `undefined` on a replica that has `worker: false`. */
  work(handle: JobHandler, concurrency: number): QueueWorker | undefined;
}

export interface QueueWorker {
  /** Takes no more jobs. */
  pause(): void;
  /** Pauses, and waits up to two seconds for the outcomes of the jobs that it has to reach the queue. */
  close(): Promise<void>;
}
