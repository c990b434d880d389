import type { Exchange } from '../call/exchange.js';
import { refuse } from '../call/failures.js';
import { LiveCalls } from '../call/live/live-calls.js';
import { idOf, readMessage, TooManyValues, type RpcMessage } from '../protocol/envelope.js';
import type { RequestId } from '../protocol/types.js';
import { isPromise, type MaybePromise } from '../support/maybe-promise.js';
import type { EraParts } from './era.js';
import { LegacyEra } from './legacy/legacy-era.js';
import { ModernEra } from './modern/modern-era.js';
import { isModernMessage } from './versions.js';

/** What a transport hands its messages to. Each goes to the era that it belongs to. */
export class Eras {
  readonly legacy: LegacyEra;
  readonly parts: EraParts;
  readonly #modern: ModernEra;

  constructor(parts: Omit<EraParts, 'live'>) {
    this.parts = { ...parts, live: new LiveCalls(parts) };
    this.#modern = new ModernEra(this.parts);
    this.legacy = new LegacyEra(this.parts);
  }

  /** Answers a parsed message or batch, now or later. Never throws. */
  accept(value: unknown, exchange: Exchange): void {
    try {
      const served = Array.isArray(value)
        ? this.legacy.acceptBatch(value, exchange)
        : this.#acceptOne(readMessage(value), exchange);
      if (isPromise(served)) served.catch((error: unknown) => this.refuse(exchange, idOf(value), error));
    } catch (error) {
      this.refuse(exchange, idOf(value), error);
    }
  }

  /** Answers a message that was turned away before it became a call. */
  refuse(exchange: Exchange, id: RequestId | undefined, thrown: unknown): void {
    const requestId = thrown instanceof TooManyValues ? thrown.id : id;
    refuse(exchange, requestId, thrown, this.parts.settings.exposeErrors);
  }

  #acceptOne(message: RpcMessage, exchange: Exchange): MaybePromise<void> {
    if (message.kind === 'notification' && message.method === 'notifications/cancelled') {
      exchange.channel?.cancel(message.params.requestId);
    }
    const isModern = isModernMessage(message, this.legacy.hasSession(exchange), exchange);
    return (isModern ? this.#modern : this.legacy).accept(message, exchange);
  }
}
