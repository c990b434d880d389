import {
  InFlight,
  throttledWarnings,
  type JobOutcome,
  type JsonObject,
  type Queue,
  type QueueWorker,
  type Warn,
} from '#core';
import type { FanOut, Scan, Send } from './jobs.js';
import type { WebhookParts } from './parts.js';
import { Receivers } from './receivers.js';
import { fanOut, scan } from './scan.js';
import { send } from './send.js';

const CONCURRENCY = 256;
const AFTER_FAULT: JobOutcome = { retryInMs: 2000 };
const ELSEWHERE: JobOutcome = { retryInMs: 0 };
const WARNING_INTERVAL_MS = 60_000;

/** Takes the jobs of webhooks from the queue, from its making until its drain. */
export class WebhookWorker {
  readonly #parts: WebhookParts;
  readonly #queue: Queue;
  readonly #receivers = new Receivers();
  readonly #running = new InFlight<JsonObject>();
  readonly #worker: QueueWorker | undefined;
  readonly #warn: Warn;
  #isDraining = false;

  constructor(parts: WebhookParts, queue: Queue) {
    this.#parts = parts;
    this.#queue = queue;
    this.#warn = throttledWarnings(parts.host.log, WARNING_INTERVAL_MS);
    this.#worker = queue.work((job) => this.#handle(job), CONCURRENCY);
  }

  /** The queue gives what is unfinished after this time to another worker. */
  async drain(drainMs: number): Promise<void> {
    this.#isDraining = true;
    this.#worker?.pause();
    await this.#running.emptied(drainMs);
    await this.#worker?.close();
  }

  async #handle(job: JsonObject): Promise<JobOutcome> {
    this.#running.add(job);
    try {
      return await this.#run(job as FanOut | Scan | Send);
    } catch (err) {
      this.#warn({ err }, 'Webhooks have to wait, and will be tried again.');
      return AFTER_FAULT;
    } finally {
      this.#running.delete(job);
    }
  }

  async #run(job: FanOut | Scan | Send): Promise<JobOutcome> {
    switch (job.kind) {
      case 'fan-out.v1':
        return fanOut(this.#parts, this.#queue, job);
      case 'scan.v1':
        return scan(this.#parts, this.#queue, job);
      case 'send.v1':
        return this.#receivers.run(job.receiver, async () =>
          this.#isDraining ? ELSEWHERE : send(this.#parts, job),
        );
    }
  }
}
