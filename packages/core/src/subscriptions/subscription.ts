import type { Exchange, Holder, Stream } from '../call/exchange.js';
import { timeLeft, type Auth } from '../protocol/auth.js';
import { invalidParams } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Notice } from '../protocol/notice.js';
import { startTimer } from '../support/timers.js';
import type { Hub, Listener } from './hub.js';
import { subscriptionBudget } from './subscription-budget.js';

export function checkWatchCount(count: number): void {
  if (count <= LIMITS.urisPerSubscription) return;
  throw invalidParams(`A subscription may watch at most ${LIMITS.urisPerSubscription} URIs. Watch fewer.`);
}

/** A stream of notices to one client. It ends when the client leaves, falls far behind, or its time is up. */
export abstract class Subscription implements Listener, Holder, Stream {
  readonly #exchange: Exchange;
  readonly #hub: Hub;
  #expiry: NodeJS.Timeout | undefined;
  #bytes = 0;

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

  /** `bytes` is what it holds from the start, for which the budget must have room. */
  open(bytes = 0): void {
    this.#exchange.mount.streams.add(this);
    this.count(bytes);
    for (const topic of this.topics()) this.#hub.add(topic, this);
    const lifetime = Math.min(timeLeft(this.auth), this.maxDurationMs());
    if (lifetime < Infinity) this.#expiry = startTimer(lifetime, () => this.end()).unref();
    this.#exchange.hold(this);
  }

  deliver(notice: Notice): void {
    if (!this.#exchange.send(this.encode(notice), notice.topic, this.nextEventId?.())) this.fellBehind();
  }

  end(): void {
    this.close(this.farewell());
  }

  /** Its place is free at once, since a client that does not read could otherwise keep it. */
  evict(): void {
    this.end();
    this.#exchange.releaseStream?.();
  }

  leave(): void {
    this.close(undefined);
  }

  cancel(): void {
    this.close(undefined);
  }

  /** Notes that it holds more, or less. */
  protected count(bytes: number): void {
    this.#bytes += bytes;
    subscriptionBudget.add(this.#exchange.auth, bytes);
  }

  protected maxDurationMs(): number {
    return this.#exchange.streamLimits?.maxStreamMs ?? Infinity;
  }

  protected fellBehind(): void {
    this.end();
  }

  protected close(lastMessage: string | undefined): void {
    if (!this.#exchange.mount.streams.delete(this)) return;
    clearTimeout(this.#expiry);
    this.count(-this.#bytes);
    for (const topic of this.topics()) this.#hub.remove(topic, this);
    this.#exchange.reply(lastMessage);
  }
}
