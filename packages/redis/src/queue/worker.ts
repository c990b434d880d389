import { AsyncResource } from 'node:async_hooks';
import type { Job } from 'bullmq';
import { backOff, randomId, type JobOutcome, type JsonObject, type QueueWorker } from '#core';
import { withDeadline } from '../deadline.js';
import type { QueueClients } from './bullmq.js';

/** BullMQ waits up to ten seconds for a job, and then mends that connection by itself if it is silent. */
const LONGEST_WAIT_MS = 30_000;

/** A queue can be opened during a request, whose `AsyncLocalStorage` its jobs must not inherit. */
const outsideRequests = new AsyncResource('McpJob');

/**
 * Takes jobs, runs them and reports their outcomes. An outage does not disturb those that run: their locks run
 * out, and BullMQ gives them out again. The connection group logs every failure.
 */
export class RedisWorker implements QueueWorker {
  readonly #concurrency: number;
  readonly #lockMs: number;
  readonly #handle: (job: Job<JsonObject>) => Promise<JobOutcome>;
  readonly #running = new Set<Promise<void>>();
  readonly #paused = new AbortController();
  #onFree: (() => void) | undefined;
  #taking: { readonly clients: QueueClients; readonly ended: Promise<void> } | undefined;

  constructor(concurrency: number, lockMs: number, handle: (job: Job<JsonObject>) => Promise<JobOutcome>) {
    this.#concurrency = concurrency;
    this.#lockMs = lockMs;
    this.#handle = handle;
  }

  /** Takes jobs until the group of these clients ends. */
  takeFrom(clients: QueueClients): void {
    this.#taking = { clients, ended: outsideRequests.runInAsyncScope(() => this.#takeJobs(clients)) };
  }

  pause(): void {
    this.#paused.abort();
  }

  async close(): Promise<void> {
    this.pause();
    await withDeadline(this.#finish()).catch(() => {});
  }

  /** Closing BullMQ's worker ends its wait. That wait may still bring a job, which has to be given back. */
  async #finish(): Promise<void> {
    await this.#taking?.clients.worker!.close(true);
    await this.#taking?.ended;
    await Promise.all(this.#running);
  }

  async #takeJobs(clients: QueueClients): Promise<void> {
    const { group, client, worker } = clients;
    const { signal } = this.#paused;
    worker!.startStalledCheckTimer().catch(() => {});
    // ioredis 5 never settles the commands of a client that is closed while it reconnects.
    let giveUp: (() => void) | undefined;
    group.onEnd(async () => giveUp?.());
    const nextJob = (token: string): Promise<Job<JsonObject> | void> =>
      new Promise((resolve, reject) => {
        giveUp = resolve;
        worker!.getNextJob(token).then(resolve, reject);
      });

    for (let failures = 0; !signal.aborted && !group.hasEnded;) {
      if (this.#running.size >= this.#concurrency) {
        await new Promise<void>((resolve) => (this.#onFree = resolve));
        continue;
      }
      try {
        const token = randomId();
        const job = await group.watch(client, () => nextJob(token), { blockMs: LONGEST_WAIT_MS });
        if (job) this.#start(job, token, clients);
        failures = 0;
      } catch {
        await backOff(++failures, signal);
      }
    }
  }

  #start(job: Job<JsonObject>, token: string, clients: QueueClients): void {
    const run = this.#run(job, token, clients).then(() => {
      this.#running.delete(run);
      this.#onFree?.();
    });
    this.#running.add(run);
  }

  /** Never rejects. A job whose lock or outcome does not reach Redis is given out again. */
  async #run(job: Job<JsonObject>, token: string, { group, client }: QueueClients): Promise<void> {
    // BullMQ's own errors say that the job or its lock is gone, which is no fault of the connection.
    const send = (command: () => Promise<unknown>): Promise<unknown> =>
      group.watch(client, () => command().catch(() => {})).catch(() => {});
    const renewal = setInterval(() => void send(() => job.extendLock(token, this.#lockMs)), this.#lockMs / 3);
    const outcome = this.#paused.signal.aborted ? { retryInMs: 0 } : await this.#handle(job);
    clearInterval(renewal);
    if (outcome === 'done') await send(() => job.moveToCompleted(null, token, false));
    else if (outcome.retryInMs === 0) await send(() => job.moveToWait(token));
    else await send(() => job.moveToDelayed(Date.now() + outcome.retryInMs, token));
  }
}
