import type { Logger } from '../support/logger.js';

/** The fields of one stored record. */
export type Fields = ReadonlyMap<string, string>;

/** How a record that expires shares a store of bounded size. Its first write decides. Redis ignores this. */
export interface Holding {
  /** Whose share the record counts towards. In a store that is nearly full, only small holders get more. */
  readonly owner?: string | undefined;
  /** Says that anyone can have any number of such owners, so together they may not fill the store to the end. */
  readonly isAnonymous?: boolean | undefined;
  /** Keeps the record until it expires. Otherwise a full store may drop it after an hour without use. */
  readonly keep?: boolean | undefined;
}

/**
 * Small records of text fields. A write with `ttlMs` sets the whole record's expiry, atomically;
 * without it the record stays. An operation that cannot be done rejects with an `unavailable` error,
 * within two seconds unless large values are under way.
 */
export interface Store {
  /** A record that does not exist has no fields. */
  read(key: string): Promise<Fields>;
  get(key: string, field: string): Promise<string | undefined>;
  /** Like `get`, for a caller who will write the field if it is missing: rejects if there is no room for that. */
  getForWrite(key: string, field: string, holding?: Holding): Promise<string | undefined>;
  write(key: string, field: string, value: string, ttlMs?: number, holding?: Holding): Promise<void>;
  /** Writes the field unless it exists, and gives the value that it then has. */
  claim(key: string, field: string, value: string, ttlMs?: number, holding?: Holding): Promise<string>;
  /** Adds a field without a value, unless that would make more than `maxFields`. Says whether it is there. */
  add(key: string, field: string, maxFields: number, ttlMs: number, holding?: Holding): Promise<boolean>;
  /** Removes one field, or the whole record. */
  remove(key: string, field?: string): Promise<void>;
}

export interface BackendConnection extends Store {
  /** Sends a message to every connection of the same server name, this one included, and gives their number. */
  publish(message: string): Promise<number>;
  /**
   * Resolves when every message published before now has been received, or soon if that cannot be
   * known. Never rejects. Gives nothing when there is nothing to wait for.
   */
  caughtUp(): Promise<void> | undefined;
  close(): Promise<void>;
}

export interface BackendUser {
  /** Servers with different names share nothing. */
  readonly serverName: string;
  readonly log: Logger;
  onMessage(message: string): void;
  /** The connection works again after a gap, in which messages and records may have been lost. */
  onRecovered(): void;
  /** Called every few seconds while the connection works, by a store that others can empty. */
  onHeartbeat?(): void;
}

export const CONNECT: unique symbol = Symbol.for('mcp-mount.backend');

/** What replicas share. Opaque: get one from `redisBackend`. */
export interface Backend {
  /** Resolves once messages are being received. */
  readonly [CONNECT]: (user: BackendUser) => Promise<BackendConnection>;
}
