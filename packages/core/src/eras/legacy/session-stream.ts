import type { Exchange } from '../../call/exchange.js';
import { timeLeft, type Auth } from '../../protocol/auth.js';
import { LIST_CHANGES, resourceUpdated, topicOfUri, type Notice } from '../../protocol/notice.js';
import type { Hub } from '../../subscriptions/hub.js';
import { Subscription } from '../../subscriptions/subscription.js';
import type { TokenTerms } from './session-records.js';

/** Where a session hears of changes: every list, and the URIs that it has subscribed to. */
export class SessionStream extends Subscription {
  readonly watched = new Set<string>();
  readonly #hub: Hub;
  readonly #onClose: () => void;
  #adopted: Auth | null = null;

  constructor(exchange: Exchange, hub: Hub, onClose: () => void) {
    super(exchange, hub);
    this.#hub = hub;
    this.#onClose = onClose;
  }

  override get auth(): Auth | null {
    return this.#adopted && timeLeft(this.#adopted) > 0 ? this.#adopted : super.auth;
  }

  /** A client that gets a token with more scopes keeps its stream, so the stream uses that token until it expires. */
  adopt({ scopes, expiresAt }: TokenTerms): void {
    this.#adopted = super.auth && { ...super.auth, scopes, expiresAt };
  }

  /** Throws a 503 if the budget has no room for a further URI. */
  setWatched(uri: string, isWatched: boolean): void {
    if (!this.isOpen || this.watched.has(uri) === isWatched) return;
    const topic = topicOfUri(uri);
    this.payFor(topic, isWatched);
    if (isWatched) {
      this.watched.add(uri);
      this.#hub.add(topic, this);
    } else {
      this.watched.delete(uri);
      this.#hub.remove(topic, this);
    }
  }

  /** Says that everything it watches may have changed, since notices are not kept for a client that is away. */
  tellToRefetch(): void {
    for (const notice of [...LIST_CHANGES, ...[...this.watched].map(resourceUpdated)]) {
      this.#hub.deliverToOne(this, notice);
    }
  }

  protected topics(): Iterable<string> {
    return [...LIST_CHANGES.map(({ topic }) => topic), ...[...this.watched].map(topicOfUri)];
  }

  protected encode(notice: Notice): string {
    return notice.json;
  }

  protected farewell(): undefined {
    return undefined;
  }

  protected override close(lastMessage: string | undefined): void {
    if (!this.isOpen) return;
    super.close(lastMessage);
    this.#onClose();
  }
}
