import type { Channel, Exchange, Holder, Workload } from '../call/exchange.js';
import type { RawHeaders } from '../call/headers.js';
import { holderKey, type Auth } from '../protocol/auth.js';
import { budget, type Charge } from '../protocol/budget.js';
import { ErrorCode, McpError } from '../protocol/errors.js';
import type { RequestId } from '../protocol/types.js';
import type { Logger } from '../support/logger.js';
import type { Outbox } from './outbox.js';

/** What all exchanges of one connection share. */
export interface Wire extends Channel {
  readonly mount: Workload;
  readonly headers: RawHeaders | null;
  readonly auth: Auth | null;
  readonly log: Logger;
  readonly outbox: Outbox;
  /** The exchanges whose reply is still to come. */
  readonly held: Set<ConnectionExchange>;
  hasInputEnded: boolean;
}

let serial = 0;

/** One message on a connection where all messages share one output. */
export class ConnectionExchange implements Exchange {
  readonly request = null;
  readonly id: RequestId | undefined;
  readonly bytes: number;
  holder: Holder | undefined;
  readonly #wire: Wire;
  readonly #serial = serial++;
  #charge: Charge | undefined;
  #hasDropped = false;

  constructor(wire: Wire, id: RequestId | undefined, bytes = 0) {
    this.#wire = wire;
    this.id = id;
    this.bytes = bytes;
  }

  get headers(): RawHeaders | null {
    return this.#wire.headers;
  }

  get auth(): Auth | null {
    return this.#wire.auth;
  }

  get log(): Logger {
    return this.#wire.log;
  }

  get mount(): Workload {
    return this.#wire.mount;
  }

  get channel(): Channel {
    return this.#wire;
  }

  hold(holder: Holder): void {
    this.holder = holder;
    this.#wire.held.add(this);
    this.#charge ??= budget.charge(holderKey(this.auth), this.bytes);
  }

  openStream(): McpError | undefined {
    if (!this.#wire.hasInputEnded) return undefined;
    return new McpError(ErrorCode.InternalError, 'The input has ended, so the client can no longer answer.');
  }

  send(json: string, mergeKey?: string): boolean {
    if (this.#wire.outbox.offer(json, mergeKey && `${this.#serial}:${mergeKey}`)) return true;
    if (!this.#hasDropped)
      this.log.warn({}, 'Dropping notifications for a client that is not reading its output.');
    this.#hasDropped = true;
    return false;
  }

  whenWritable(): Promise<void> | undefined {
    return this.#wire.outbox.whenWritable();
  }

  reply(json: string | undefined): void {
    if (this.holder) this.#wire.held.delete(this);
    this.#charge?.release();
    if (json !== undefined) this.#wire.outbox.push(json);
  }

  fail(json: string): undefined {
    this.reply(json);
  }

  acknowledge(): void {
    this.reply(undefined);
  }
}
