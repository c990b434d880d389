import { unavailable } from '../protocol/errors.js';
import { heapBytes } from '../support/json.js';
import { fitsFairly } from '../support/fair-share.js';
import type { Fields, Holding, Store } from './backend.js';

interface StoredRecord {
  readonly fields: Map<string, string>;
  readonly owner: string | undefined;
  bytes: number;
  expiresAt: number;
  usedAt: number;
}

const CAPACITY_BYTES = 64 * 1024 * 1024;
/** About what the engine spends on a record, with its owner's entry, and on a field, beside their text. */
const RECORD_BYTES = 480;
const FIELD_BYTES = 80;
/** The last part of the store is for small holders. */
const RESERVED_PART = 1 / 8;
/** Anonymous owners leave this part to the others, however little each of them holds. */
const KEPT_FROM_ANONYMOUS = 1 / 32;
/** An owner of more than this part makes room only by giving up its own idle records. */
const LARGE_PART = 1 / 64;
/** Clients rarely end their sessions, so a full store gives up records that were left this long. */
const IDLE_MS = 60 * 60 * 1000;
/** A search for expired records visits them all, so writes do not start one more often than this. */
const SWEEP_MS = 1000;

/** A text counts as its UTF-8, or as what the engine spends on it if that is more. */
function bytesOf(text: string): number {
  return Math.max(Buffer.byteLength(text), heapBytes(text));
}

function sizeOf(field: string, value: string | undefined): number {
  return value === undefined ? 0 : FIELD_BYTES + bytesOf(field) + bytesOf(value);
}

/** The store of a single process, bounded in size and shared fairly between owners. */
export class MemoryStore implements Store {
  /** Records that a full store may drop, least recently used first. */
  readonly #droppable = new Map<string, StoredRecord>();
  /** Records that stay until they expire. */
  readonly #kept = new Map<string, StoredRecord>();
  /** Records without an expiry. Only the app makes these, so they are never refused. */
  readonly #lasting = new Map<string, Map<string, string>>();
  readonly #bytesByOwner = new Map<string, number>();
  readonly #capacity: number;
  #bytes = 0;
  #nextSweepAt = Infinity;

  constructor(capacityBytes: number = CAPACITY_BYTES) {
    this.#capacity = capacityBytes;
  }

  async read(key: string): Promise<Fields> {
    return new Map(this.#fields(key));
  }

  async get(key: string, field: string): Promise<string | undefined> {
    return this.#fields(key)?.get(field);
  }

  async getForWrite(key: string, field: string, holding: Holding = {}): Promise<string | undefined> {
    const value = this.#fields(key)?.get(field);
    // The size of the value is not known yet, so a large holder is stopped well before its writes would be.
    if (value === undefined)
      this.#makeRoom(RECORD_BYTES + bytesOf(key) + sizeOf(field, ''), holding, 2 * RESERVED_PART);
    return value;
  }

  async write(key: string, field: string, value: string, ttlMs?: number, holding?: Holding): Promise<void> {
    this.#set(key, field, value, ttlMs, holding);
  }

  async claim(key: string, field: string, value: string, ttlMs?: number, holding?: Holding): Promise<string> {
    const winner = this.#fields(key)?.get(field) ?? value;
    this.#set(key, field, winner, ttlMs, holding);
    return winner;
  }

  async add(
    key: string,
    field: string,
    maxFields: number,
    ttlMs: number,
    holding?: Holding,
  ): Promise<boolean> {
    const fields = this.#fields(key);
    if (!fields?.has(field) && (fields?.size ?? 0) >= maxFields) return false;
    this.#set(key, field, '', ttlMs, holding);
    return true;
  }

  async remove(key: string, field?: string): Promise<void> {
    const fields = this.#fields(key);
    const record = this.#record(key);
    if (field !== undefined) {
      if (record) this.#resize(record, -sizeOf(field, record.fields.get(field)));
      fields?.delete(field);
    }
    if (field === undefined || fields?.size === 0) this.#drop(key);
  }

  #fields(key: string): Map<string, string> | undefined {
    return this.#lasting.get(key) ?? this.#use(key)?.fields;
  }

  #record(key: string): StoredRecord | undefined {
    return this.#droppable.get(key) ?? this.#kept.get(key);
  }

  #use(key: string): StoredRecord | undefined {
    const record = this.#record(key);
    if (!record) return undefined;
    record.usedAt = Date.now();
    if (record.expiresAt <= record.usedAt) {
      this.#drop(key);
      return undefined;
    }
    if (this.#droppable.delete(key)) this.#droppable.set(key, record);
    return record;
  }

  #set(key: string, field: string, value: string, ttlMs: number | undefined, holding: Holding = {}): void {
    if (ttlMs === undefined) {
      this.#lasting.set(key, (this.#lasting.get(key) ?? new Map<string, string>()).set(field, value));
      return;
    }
    const now = Date.now();
    this.#sweep(now);
    const existing = this.#use(key);
    const overhead = existing ? 0 : RECORD_BYTES + bytesOf(key);
    const growth = overhead + sizeOf(field, value) - sizeOf(field, existing?.fields.get(field));
    const { owner, keep } = holding;
    if (growth > 0) this.#makeRoom(growth, holding, RESERVED_PART);

    const record = existing ?? { fields: new Map(), owner, bytes: 0, expiresAt: 0, usedAt: now };
    if (!existing) (keep ? this.#kept : this.#droppable).set(key, record);
    record.fields.set(field, value);
    record.expiresAt = now + ttlMs;
    this.#nextSweepAt = Math.min(this.#nextSweepAt, now + Math.max(ttlMs, SWEEP_MS));
    this.#resize(record, growth);
  }

  /** Throws unless the bytes fit. Only a small holder, or a write without an owner, may use the `reserved` part. */
  #makeRoom(bytes: number, holding: Holding, reserved: number): void {
    if (this.#fits(bytes, holding, reserved)) return;
    const now = Date.now();
    this.#sweep(now);
    const { owner } = holding;
    const mayDropOthers = this.#heldBy(owner) <= this.#capacity * LARGE_PART;
    for (const [key, record] of this.#droppable) {
      if (now - record.usedAt < IDLE_MS || this.#fits(bytes, holding, reserved)) break;
      if (mayDropOthers || record.owner === owner) this.#drop(key);
    }
    if (this.#fits(bytes, holding, reserved)) return;
    const state =
      this.#bytes + bytes > this.#capacity ? 'has reached' : 'has no more room for this caller within';
    throw unavailable(
      `The in-memory backend ${state} its limit of ${this.#capacity} bytes of session state and step values. ` +
        'Try again later, or give the server a Redis backend.',
    );
  }

  #fits(bytes: number, { owner, isAnonymous }: Holding, reserved: number): boolean {
    if (isAnonymous && this.#bytes + bytes > this.#capacity * (1 - KEPT_FROM_ANONYMOUS)) return false;
    const own = owner === undefined ? undefined : this.#heldBy(owner);
    return fitsFairly(bytes, { total: this.#bytes, own }, this.#capacity, reserved);
  }

  #heldBy(owner: string | undefined): number {
    return owner === undefined ? 0 : (this.#bytesByOwner.get(owner) ?? 0);
  }

  #sweep(now: number): void {
    if (now < this.#nextSweepAt) return;
    let firstExpiry = Infinity;
    for (const records of [this.#droppable, this.#kept]) {
      for (const [key, { expiresAt }] of records) {
        if (expiresAt <= now) this.#drop(key);
        else firstExpiry = Math.min(firstExpiry, expiresAt);
      }
    }
    this.#nextSweepAt = Math.max(firstExpiry, now + SWEEP_MS);
  }

  #resize(record: StoredRecord, bytes: number): void {
    record.bytes += bytes;
    this.#bytes += bytes;
    if (record.owner === undefined) return;
    const held = this.#heldBy(record.owner) + bytes;
    if (held > 0) this.#bytesByOwner.set(record.owner, held);
    else this.#bytesByOwner.delete(record.owner);
  }

  #drop(key: string): void {
    const record = this.#record(key);
    if (record) this.#resize(record, -record.bytes);
    this.#droppable.delete(key);
    this.#kept.delete(key);
    this.#lasting.delete(key);
  }
}
