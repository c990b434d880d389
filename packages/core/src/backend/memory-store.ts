import type { Budget, Charge } from '../protocol/budget.js';
import { sizeOf } from '../support/size-of.js';
import { NoRoomError, type Counter, type Fields, type Store, type Update } from './store.js';

interface StoredRecord {
  readonly fields: Map<string, string>;
  readonly charge: Charge;
  readonly keep: boolean;
  expiresAt: number;
  usedAt: number;
}

/** About what the engine spends on a record with its charge, and on a field, beside their text. */
const RECORD_BYTES = 480;
const FIELD_BYTES = 32;
/** The budget's account for the records that have no owner. No `holderKey` begins with a line break. */
const SERVER = '\nserver';
/** Clients rarely end their sessions, so a full budget may evict a record that was left this long. */
const IDLE_MS = 60 * 60 * 1000;
const SWEEP_MS = 1000;

function sizeOfField(field: string, value: string | null | undefined): number {
  return typeof value === 'string' ? FIELD_BYTES + sizeOf(field) + sizeOf(value) : 0;
}

/** The store of a single process. Each record pays into the budget, which is its owner's quota. */
export class MemoryStore implements Store {
  readonly #records = new Map<string, StoredRecord>();
  readonly #budget: Budget;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  async read(key: string): Promise<Fields> {
    return new Map(this.#use(key)?.fields);
  }

  async get(key: string, field: string): Promise<string | undefined> {
    return this.#use(key)?.fields.get(field);
  }

  async update(key: string, update: Update): Promise<boolean> {
    return this.#update(key, update);
  }

  async increment(key: string, ttlMs: number): Promise<Counter> {
    const record = this.#use(key);
    const count = Number(record?.fields.get('count') ?? 0) + 1;
    this.#update(key, { set: { count: String(count) }, ttlMs: record ? undefined : ttlMs });
    return { count, expiresInMs: record ? record.expiresAt - record.usedAt : ttlMs };
  }

  #update(key: string, update: Update): boolean {
    const { when = {}, maxFields = Infinity, ttlMs } = update;
    const existing = this.#use(key);
    const fields = existing?.fields ?? new Map<string, string>();
    if (Object.entries(when).some(([field, value]) => (fields.get(field) ?? null) !== value)) return false;

    const changes = new Map(Object.entries(update.set));
    if (update.clear) for (const field of fields.keys()) changes.set(field, changes.get(field) ?? null);
    let count = fields.size;
    let growth = existing ? 0 : RECORD_BYTES + sizeOf(key);
    for (const [field, value] of changes) {
      count += Number(value !== null) - Number(fields.has(field));
      growth += sizeOfField(field, value) - sizeOfField(field, fields.get(field));
    }
    if (count > fields.size && count > maxFields) return false;
    if (count === 0) {
      this.#drop(key);
      return true;
    }

    const owner = update.owner ?? SERVER;
    // Of the writes without an owner, only new records that expire are ones that clients can multiply.
    const mayRefuse = update.owner !== undefined || (!existing && ttlMs !== undefined);
    if (growth > 0 && mayRefuse) this.#requireRoom(owner, growth);
    const record = existing ?? this.#create(key, fields, owner, update.keep ?? ttlMs === undefined);
    record.charge.resize(record.charge.bytes + growth);
    for (const [field, value] of changes) {
      if (value === null) fields.delete(field);
      else fields.set(field, value);
    }
    if (ttlMs !== undefined) {
      record.expiresAt = record.usedAt + ttlMs;
      this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
    }
    return true;
  }

  #requireRoom(owner: string, bytes: number): void {
    try {
      this.#budget.requireRoom(owner, bytes);
    } catch {
      throw new NoRoomError(
        `this caller's share of the server's memory budget of ${this.#budget.capacity} bytes`,
      );
    }
  }

  #create(key: string, fields: Map<string, string>, owner: string, keep: boolean): StoredRecord {
    const charge = this.#budget.charge(owner, 0);
    const record = { fields, charge, keep, expiresAt: Infinity, usedAt: Date.now() };
    this.#records.set(key, record);
    return record;
  }

  #use(key: string): StoredRecord | undefined {
    const record = this.#records.get(key);
    if (!record) return undefined;
    record.usedAt = Date.now();
    record.charge.setEvictable(undefined);
    if (record.expiresAt > record.usedAt) return record;
    this.#drop(key);
    return undefined;
  }

  /** Frees what has expired, and offers what is idle to the budget. It stops when nothing is left to expire. */
  #sweep(): void {
    const now = Date.now();
    let isNeeded = false;
    for (const [key, { expiresAt, usedAt, keep, charge }] of this.#records) {
      isNeeded ||= expiresAt < Infinity;
      if (expiresAt <= now) this.#drop(key);
      else if (!keep && now - usedAt >= IDLE_MS) charge.setEvictable({ evict: () => this.#drop(key) });
    }
    if (isNeeded) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #drop(key: string): void {
    this.#records.get(key)?.charge.release();
    this.#records.delete(key);
  }
}
