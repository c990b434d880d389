import { NoRoomError, type Counter, type Fields, type Store, type Update } from '#core';
import { batched } from '#core/remote';
import type { Row } from './pool.js';
import { decode, encode, indexed } from './text.js';

/** Calls one of the functions in `migrations.ts`. `bytes` is the size of what a large call moves. */
export type Call = (name: string, args: unknown[], bytes?: number) => Promise<Row[]>;

const DEFAULT_QUOTA = 256 * 2 ** 20;
/** All callers who have not signed in share one quota. */
const ANONYMOUS_QUOTA = 4 * 2 ** 30;
/** A larger read or write goes alone, with the time that its size needs, so that it holds up no others. */
const SMALL_BYTES = 32_000;
/** An expiry beyond the dates that Postgres has would fail its whole batch. */
const LONGEST_TTL_MS = 1e15;
const SWEEP_ROWS = 500;
const SWEEP_BYTES = 16 * 2 ** 20;

type Place = readonly [key: string, fieldId: string | null];

/** One server's records, and the quotas of their owners. */
export class PostgresRecords implements Store {
  readonly #call: Call;
  readonly #namespace: string;
  readonly #quota: number;
  readonly #readSmall = batched((places: Place[]) => this.#readAll(places, SMALL_BYTES));
  readonly #writeSmall = batched((updates: string[]) => this.#writeAll(updates));
  /** Says whether more may be left. Those who ask at one time share a query. */
  readonly #sweepBatch = batched(async (askers: void[]) => {
    const [row] = await this.#call('sweep', [SWEEP_ROWS, SWEEP_BYTES]);
    return askers.map(() => row!.sweep === 't');
  });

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
    const json = JSON.stringify({
      key: this.#keyOf(key),
      when_ids: Object.keys(when).map(indexed),
      when_values: valuesOf(when),
      ids: Object.keys(set).map(indexed),
      names: Object.keys(set).map(encode),
      new_values: valuesOf(set),
      clear,
      max_fields: maxFields,
      ttl_ms: ttlMs && Math.min(ttlMs, LONGEST_TTL_MS),
      ...(owner !== undefined && { owner: this.#keyOf(owner), quota }),
    });
    const write = async (): Promise<string | undefined> =>
      json.length <= SMALL_BYTES
        ? this.#writeSmall(json)
        : (await this.#writeAll([json], Buffer.byteLength(json)))[0];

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

  async #writeAll(updates: string[], bytes?: number): Promise<string[]> {
    return (await this.#call('update_records', [`[${updates.join()}]`], bytes)).map(
      (row) => row.update_records!,
    );
  }

  async #read(key: string, fieldId: string | null): Promise<Row[]> {
    const place: Place = [this.#keyOf(key), fieldId];
    let rows = await this.#readSmall(place);
    while (rows[0]?.value === null) {
      const bytes = Number(rows[0].bytes) + SMALL_BYTES;
      rows = (await this.#readAll([place], bytes))[0]!;
    }
    return rows;
  }

  async #readAll(places: Place[], maxBytes: number): Promise<Row[][]> {
    const args = [places.map(([key]) => key), places.map(([, fieldId]) => fieldId), maxBytes];
    const found = places.map((): Row[] => []);
    for (const row of await this.#call('read_fields', args, maxBytes)) found[Number(row.place)]!.push(row);
    return found;
  }

  #keyOf(key: string): string {
    return indexed(this.#namespace + key);
  }
}

function valuesOf(fields: Update['set']): (string | null)[] {
  return Object.values(fields).map((value) => value && encode(value));
}
