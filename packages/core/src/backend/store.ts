import { ErrorCode, Refusal } from '../protocol/errors.js';

/** The fields of one stored record. No field's name is empty. */
export type Fields = ReadonlyMap<string, string>;

/** Values by the name of their field. `null` means that the field is absent. */
export type FieldValues = Readonly<Record<string, string | null>>;

/** Who pays for a write. */
export interface Ownership {
  /**
   * The caller whose quota the write must fit in: a `holderKey`, which is `''` for all anonymous callers, or
   * another stable name. A record counts towards the owner of the write that made it, which needs a `ttlMs`.
   * A write without an owner is refused only by a backend that is full.
   */
  readonly owner?: string | undefined;
  /** Keeps a new record until it expires. Otherwise the memory backend may evict it after an hour without use. */
  readonly keep?: boolean | undefined;
}

/** A compare-and-set on one record. */
export interface Update extends Ownership {
  /** Nothing is written unless each of these fields has its value. */
  readonly when?: FieldValues | undefined;
  /** Nothing is written if that would raise the number of fields above this. */
  readonly maxFields?: number | undefined;
  readonly set: FieldValues;
  /** Also removes every field that `set` does not name. */
  readonly clear?: boolean | undefined;
  /** Sets the whole record's expiry. Without it the expiry stays as it is, and a new record has none. */
  readonly ttlMs?: number | undefined;
}

export interface Counter {
  readonly count: number;
  readonly expiresInMs: number;
}

/** Records of text fields, each with one expiry. A record that has expired or has no fields does not exist. */
export interface Store {
  read(key: string): Promise<Fields>;
  get(key: string, field: string): Promise<string | undefined>;
  /**
   * Applies the whole update atomically, or gives false if its conditions do not hold. Rejects with a
   * `NoRoomError` past its owner's quota. One that does not grow the record works on a full backend too.
   */
  update(key: string, update: Update): Promise<boolean>;
  /** Adds one to a counter, which expires `ttlMs` after it was first counted. No record may have its key. */
  increment(key: string, ttlMs: number): Promise<Counter>;
}

/** A write did not fit in its owner's quota, and was not made. Unlike an outage, this does not pass in a moment. */
export class NoRoomError extends Refusal {
  /** Names the bound that was met, as in "this caller's share of Redis". */
  readonly bound: string;

  constructor(bound: string) {
    super(
      'unavailable',
      ErrorCode.InternalError,
      `There is no room for this within ${bound}. Try again later.`,
    );
    this.bound = bound;
  }
}
