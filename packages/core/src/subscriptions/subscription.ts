import type { Exchange, Holder, Stream } from '../call/exchange.js';
import { holderKey, timeLeft, type Auth } from '../protocol/auth.js';
import { budget, type Charge } from '../protocol/budget.js';
import { invalidParams } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Notice } from '../protocol/notice.js';
import { normalUri } from '../protocol/uri.js';
import { sizeOf } from '../support/size-of.js';
import { startTimer } from '../support/timers.js';
import type { Hub, Listener } from './hub.js';

/** The hub's entries for a topic, beside its text. */
const TOPIC_BYTES = 256;

/** The hub keeps a topic as its listener spelt it, and in its normal form, which can be nine times as long. */
function sizeOfTopic(topic: string): number {
  return TOPIC_BYTES + sizeOf(topic) + sizeOf(normalUri(topic));
}

export function checkWatchCount(count: number): void {
  if (count <= LIMITS.urisPerSubscription) return;
  throw invalidParams(`A subscription may watch at most ${LIMITS.urisPerSubscription} URIs. Watch fewer.`);
}

/** A stream of notices to one client. It ends when the client leaves or its time is up. */
export abstract class Subscription implements Listener, Holder, Stream {
  readonly #exchange: Exchange;
  readonly #hub: Hub;
  #expiry: NodeJS.Timeout | undefined;
  /** Pays for its topics. Its exchange pays for the stream itself. */
  #charge: Charge | undefined;

  constructor(exchange: Exchange, hub: Hub) {
    this.#exchange = exchange;
    this.#hub = hub;
  }

  protected abstract topics(): Iterable<string>;
  protected abstract encode(notice: Notice): string;
  /** The last message of a stream that the server ends. */
  protected abstract farewell(): string | undefined;

  protected nextEventId?(): string | undefined;

  get auth(): Auth | null {
    return this.#exchange.auth;
  }

  get hasAuth(): boolean | undefined {
    return this.#exchange.hasAuth;
  }

  get headers(): Exchange['headers'] {
    return this.#exchange.headers;
  }

  get request(): unknown {
    return this.#exchange.request;
  }

  get isOpen(): boolean {
    return this.#exchange.mount.streams.has(this);
  }

  /** Throws a 503 if the budget has no room for its topics. It must then not be opened. */
  requireRoom(): void {
    budget.requireRoom(holderKey(this.auth), this.#sizeOfTopics());
  }

  open(): void {
    this.#exchange.mount.streams.add(this);
    this.#charge = budget.charge(holderKey(this.auth), this.#sizeOfTopics());
    for (const topic of this.topics()) this.#hub.add(topic, this);
    const lifetime = Math.min(timeLeft(this.auth), this.maxDurationMs());
    if (lifetime < Infinity) this.#expiry = startTimer(lifetime, () => this.end()).unref();
    this.#exchange.hold(this);
  }

  deliver(notice: Notice): void {
    if (!this.#exchange.send(this.encode(notice), notice.topic, this.nextEventId?.())) this.end();
  }

  end(): void {
    this.close(this.farewell());
  }

  leave(): void {
    this.close(undefined);
  }

  cancel(): void {
    this.close(undefined);
  }

  /** Pays for a further topic, or gives back what one cost. Throws a 503 if there is no room. */
  protected payFor(topic: string, isAdded: boolean): void {
    this.#charge?.grow((isAdded ? 1 : -1) * sizeOfTopic(topic));
  }

  protected maxDurationMs(): number {
    return this.#exchange.streamLimits?.maxStreamMs ?? Infinity;
  }

  protected close(lastMessage: string | undefined): void {
    if (!this.#exchange.mount.streams.delete(this)) return;
    clearTimeout(this.#expiry);
    this.#charge?.release();
    for (const topic of this.topics()) this.#hub.remove(topic, this);
    this.#exchange.reply(lastMessage);
  }

  #sizeOfTopics(): number {
    return [...this.topics()].reduce((bytes, topic) => bytes + sizeOfTopic(topic), 0);
  }
}
