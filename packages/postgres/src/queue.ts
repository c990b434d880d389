import type { BackendSettings, Job, JobHandler, Queue, QueueWorker, Usage } from '#core';
import { batched } from './batch.js';
import { jobsNotice } from './bus.js';
import type { Call } from './records.js';
import type { Row } from './session.js';
import { indexed } from './text.js';
import { PostgresWorker } from './worker.js';

const SHORTEST_LOCK_MS = 300;

/** The rows of `jobs` that have one name. In an outage its operations fail at once. */
export class PostgresQueue implements Queue {
  readonly lockMs: number;
  readonly #call: Call;
  readonly #name: string;
  readonly #isWorker: boolean;
  readonly #channel: () => string;
  readonly #workers = new Set<PostgresWorker>();
  readonly #insert = batched((jobs: Job[]) => {
    const columns = [
      jobs.map(({ id }) => id),
      jobs.map(({ data }) => JSON.stringify(data)),
      jobs.map(ownerOf),
    ];
    return this.#call('add_jobs', [this.#name, ...columns, ...this.#notice()]);
  });
  readonly #countFor = batched(async (owners: (string | null)[]): Promise<Usage[]> => {
    const rows = await this.#call('count_jobs', [this.#name, owners]);
    const total = rows.reduce((sum, { count }) => sum + Number(count), 0);
    const countOf = (owner: string): number => Number(rows.find((row) => row.owner === owner)?.count ?? 0);
    return owners.map((owner) => ({ total, own: owner === null ? undefined : countOf(owner) }));
  });

  constructor(call: Call, name: string, { lockMs, isWorker }: BackendSettings, channel: () => string) {
    this.lockMs = lockMs;
    this.#call = call;
    this.#name = name;
    this.#isWorker = isWorker;
    this.#channel = channel;
  }

  async add(job: Job): Promise<void> {
    await this.#insert(job);
  }

  async remove({ id }: Job): Promise<void> {
    await this.#call('remove_job', [this.#name, id]);
  }

  count(owner: string | undefined): Promise<Usage> {
    return this.#countFor(ownerOf({ owner }));
  }

  work(handle: JobHandler, concurrency: number): QueueWorker | undefined {
    if (!this.#isWorker) return undefined;
    const exchange = (args: unknown[]): Promise<Row[]> =>
      this.#call('exchange_jobs', [this.#name, ...args, ...this.#notice()]);
    const worker = new PostgresWorker(
      exchange,
      handle,
      concurrency,
      Math.max(this.lockMs / 4, SHORTEST_LOCK_MS),
    );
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

  #notice(): [channel: string, payload: string] {
    return [this.#channel(), jobsNotice(this.#name)];
  }
}

function ownerOf({ owner }: Pick<Job, 'owner'>): string | null {
  return owner === undefined ? null : indexed(owner);
}
