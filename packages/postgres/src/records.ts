import { NoRoomError, type Counter, type Fields, type Store, type Update } from '#core';
import { transferMs, type Row } from './session.js';
import { decode, encode, indexed } from './text.js';

/** Calls one of the functions in `migrations.ts`. */
export type Call = (name: string, args: unknown[], extraMs?: number) => Promise<Row[]>;

const DEFAULT_QUOTA = 256 * 2 ** 20;
/** All callers who have not signed in share one quota. */
const ANONYMOUS_QUOTA = 4 * 2 ** 30;
/** A read of more than this is made again, with the time that its size needs. */
const SMALL_READ_BYTES = 100_000;
const SWEEP_ROWS = 500;
const SWEEP_BYTES = 16 * 2 ** 20;

/** One server's records, and the quotas of their owners. */
export class PostgresRecords implements Store {
  readonly #call: Call;
  readonly #namespace: string;
  readonly #quota: number;

  constructor(call: Call, namespace: string, maxBytesPerCaller: number = DEFAULT_QUOTA) {
    this.#call = call;
    this.#namespace = namespace;
    this.#quota = maxBytesPerCaller;
  }

  async read(key: string): Promise<Fields> {
    return new Map((await this.#read(key, null)).map(({ name, value }) => [decode(name!), decode(value!)]));
  }

  async get(key: string, field: string): Promise<string | undefined> {
    const [row] = await this.#read(key, indexed(field));
    return row && decode(row.value!);
  }

  async update(
    key: string,
    { when = {}, set, clear = false, maxFields, ttlMs, owner }: Update,
  ): Promise<boolean> {
    const quota = owner === '' ? Math.max(ANONYMOUS_QUOTA, this.#quota) : this.#quota;
    const [expected, values] = [valuesOf(when), valuesOf(set)];
    const names = Object.keys(set);
    const conditions = [Object.keys(when).map(indexed), expected];
    const changes = [names.map(indexed), names.map(encode), values, clear];
    const payer = owner === undefined ? [null, null] : [this.#keyOf(owner), quota];
    const args = [this.#keyOf(key), ...conditions, ...changes, maxFields, ttlMs, ...payer];
    const bytes = [...expected, ...values].reduce((sum, value) => sum + Buffer.byteLength(value ?? ''), 0);
    const write = async (): Promise<unknown> =>
      (await this.#call('update_record', args, transferMs(bytes)))[0]!.update_record;

    let outcome = await write();
    // An expired record counts until it is swept.
    if (outcome === 'quota') outcome = await this.#sweepBatch().then(write);
    if (outcome === 'quota')
      throw new NoRoomError(`this caller's quota of ${quota} bytes (maxBytesPerCaller)`);
    return outcome === 'written';
  }

  async increment(key: string, ttlMs: number): Promise<Counter> {
    const [row] = await this.#call('increment', [this.#keyOf(key), ttlMs]);
    return { count: Number(row!.total), expiresInMs: Number(row!.expires_in_ms) };
  }

  /** Deletes what has expired, of any server, in batches that each hold their locks briefly. */
  async sweep(): Promise<void> {
    while (await this.#sweepBatch());
  }

  /** Says whether more may be left. */
  async #sweepBatch(): Promise<boolean> {
    return (await this.#call('sweep', [SWEEP_ROWS, SWEEP_BYTES]))[0]!.sweep === 't';
  }

  async #read(key: string, id: string | null, maxBytes: number = SMALL_READ_BYTES): Promise<Row[]> {
    const rows = await this.#call(
      'read_fields',
      [this.#keyOf(key), id, maxBytes],
      transferMs(maxBytes - SMALL_READ_BYTES),
    );
    return rows[0]?.value === null ? this.#read(key, id, Number(rows[0].bytes) + SMALL_READ_BYTES) : rows;
  }

  #keyOf(key: string): string {
    return indexed(this.#namespace + key);
  }
}

function valuesOf(fields: Update['set']): (string | null)[] {
  return Object.values(fields).map((value) => value && encode(value));
}
