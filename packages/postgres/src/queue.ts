import { randomId, type BackendSettings, type Job, type JsonObject, type Usage } from '#core';
import { batched, RemoteQueue, type Report, type Taken } from '#core/remote';
import { jobsNotice } from './bus.js';
import type { Call } from './records.js';
import { indexed } from './text.js';

/** Notices wake a worker. It also looks this often, for the jobs of a worker that has died. */
const LONGEST_SLEEP_MS = 5000;
/** A job that is due and was not given to us is being given to another. */
const SHORTEST_SLEEP_MS = 20;

interface Lock {
  readonly id: string;
  readonly token: string;
}

/** The rows of `jobs` that have one name. */
export class PostgresQueue extends RemoteQueue<Lock> {
  readonly #call: Call;
  readonly #name: string;
  readonly #channel: () => string;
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

  constructor(call: Call, name: string, settings: BackendSettings, channel: () => string) {
    super(settings);
    this.#call = call;
    this.#name = name;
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

  async exchange(reports: readonly Report<Lock>[], freeSlots: number): Promise<Taken<Lock>> {
    const token = randomId();
    const rows = await this.#call('exchange_jobs', [
      this.#name,
      reports.map(({ lock }) => lock.id),
      reports.map(({ lock }) => lock.token),
      reports.map(({ outcome = 'renew' }) => (typeof outcome === 'string' ? outcome : 'retry')),
      reports.map(({ outcome }) => (typeof outcome === 'object' ? outcome.retryInMs : this.jobLockMs)),
      freeSlots,
      token,
      this.jobLockMs,
      ...this.#notice(),
    ]);
    const jobs = rows.flatMap(({ job_id: id, job_data: data }) =>
      id ? [{ lock: { id, token }, data: JSON.parse(data!) as JsonObject }] : [],
    );
    const dueInMs = Number(rows.at(-1)?.due_in_ms ?? Infinity);
    return { jobs, dueInMs: Math.min(Math.max(dueInMs, SHORTEST_SLEEP_MS), LONGEST_SLEEP_MS) };
  }

  #notice(): [channel: string, payload: string] {
    return [this.#channel(), jobsNotice(this.#name)];
  }
}

function ownerOf({ owner }: Pick<Job, 'owner'>): string | null {
  return owner === undefined ? null : indexed(owner);
}
