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
  readonly channel: Wire;
  readonly headers: RawHeaders | null;
  readonly auth: Auth | null;
  readonly log: Logger;
  readonly mount: Workload;
  holder: Holder | undefined;
  readonly #serial = serial++;
  #charge: Charge | undefined;

  constructor(wire: Wire, id: RequestId | undefined, bytes = 0) {
    this.id = id;
    this.bytes = bytes;
    this.channel = wire;
    this.headers = wire.headers;
    this.auth = wire.auth;
    this.log = wire.log;
    this.mount = wire.mount;
  }

  hold(holder: Holder): void {
    this.holder = holder;
    this.channel.held.add(this);
    this.#charge ??= budget.charge(holderKey(this.auth), this.bytes);
  }

  openStream(): McpError | undefined {
    if (!this.channel.hasInputEnded) return undefined;
    return new McpError(ErrorCode.InternalError, 'The input has ended, so the client can no longer answer.');
  }

  send(json: string, mergeKey?: string): boolean {
    return this.channel.outbox.offer(json, mergeKey && `${this.#serial}:${mergeKey}`);
  }

  whenWritable(): Promise<void> | undefined {
    return this.channel.outbox.whenWritable();
  }

  reply(json: string | undefined): void {
    if (this.holder) this.channel.held.delete(this);
    this.#charge?.release();
    if (json !== undefined) this.channel.outbox.push(json);
  }

  fail(json: string): undefined {
    this.reply(json);
  }

  acknowledge(): void {
    this.reply(undefined);
  }
}
