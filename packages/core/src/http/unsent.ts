import { budget, type Charge, type Evictable } from '../protocol/budget.js';
import type { Logger } from '../support/logger.js';
import type { HttpTransaction } from './transaction.js';

/** A client that has read nothing for this long has stalled. */
const STALL_MS = 2000;

/** Pays for what one response has not sent yet. To evict it is to close its connection. */
export class UnsentReply implements Evictable {
  readonly #http: HttpTransaction;
  readonly #log: Logger;
  readonly #charge: Charge;
  #readAt = performance.now();

  constructor(owner: string, http: HttpTransaction, log: Logger) {
    this.#http = http;
    this.#log = log;
    this.#charge = budget.charge(owner, 0, this);
  }

  get isInUse(): boolean {
    return performance.now() - this.#readAt < STALL_MS;
  }

  /** A long reply waits outside the heap, so it is charged at most half of the budget, which leaves room for others. */
  resize(bytes: number): void {
    this.#charge.resize(Math.min(bytes, budget.capacity / 2));
  }

  /** The client has just taken something. */
  progressed(): void {
    this.#readAt = performance.now();
    this.#charge.setEvictable(this);
  }

  release(): void {
    this.#charge.release();
  }

  evict(): void {
    this.#log.warn({}, 'Closed a connection whose client is not reading its reply, to free its memory.');
    this.#http.abort();
  }
}
