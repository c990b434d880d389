import type { Logger } from '../support/logger.js';
import type { Queue } from './queue.js';
import type { Store } from './store.js';

/** Carries messages between the connections that have one server name. */
export interface Bus {
  /**
   * Sends text of any length to every open connection, this one included. Each gets it at most once,
   * and all get the messages in one order. One that may have missed any is told by `onRecovered`.
   */
  publish(message: string): Promise<void>;
  /**
   * Resolves when every message published before now has been received, or soon if that cannot be known.
   * Never rejects. Gives `undefined` when there is nothing to wait for.
   */
  caughtUp(): Promise<void> | undefined;
}

/**
 * One server's use of a backend. It reconnects by itself. An operation that cannot be done rejects with an
 * `unavailable` error, within two seconds unless large values are under way, and may still take effect.
 */
export interface BackendConnection extends Store, Bus {
  /**
   * Opens the queue of this name, which is lower-case letters, until the connection closes. Rejects with an
   * error that is fit for start-up if the backend could not run a queue, or could lose its jobs.
   */
  openQueue(name: string): Promise<Queue>;
  /** Where the backend can tell: whether no other replica is connected to it. */
  isAlone?(): boolean;
  close(): Promise<void>;
}

export interface BackendUser {
  /** Servers with different names share nothing. */
  readonly serverName: string;
  readonly log: Logger;
  onMessage(message: string): void;
  /** The connection works again after a gap, in which messages and records may have been lost. */
  onRecovered(): void;
}

export const CONNECT: unique symbol = Symbol.for('mcp-mount.backend');

/** What replicas share. Opaque: get one from a function such as `redisBackend`. */
export interface Backend {
  /** Resolves once messages are being received. */
  readonly [CONNECT]: (user: BackendUser) => Promise<BackendConnection>;
}
