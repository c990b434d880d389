import type { Exchange } from '../../context/exchange.js';
import { timeLeft, type Auth } from '../../protocol/auth.js';
import { LIST_CHANGES, topicOfUri, type Notice } from '../../protocol/notice.js';
import type { Hub } from '../../subscriptions/hub.js';
import { Subscription } from '../../subscriptions/subscription.js';

/** What other replicas are told of the token that a session subscribed with. */
export type Grant = Pick<Auth, 'scopes' | 'expiresAt'>;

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

  /** A client that steps up keeps its stream, which hears by the newer token's scopes while that lasts. */
  adopt({ scopes, expiresAt }: Grant): void {
    this.#adopted = super.auth && { ...super.auth, scopes, expiresAt };
  }

  setWatched(uri: string, isWatched: boolean): void {
    if (!this.isOpen) return;
    if (isWatched) {
      this.watched.add(uri);
      this.#hub.add(topicOfUri(uri), this);
    } else {
      this.watched.delete(uri);
      this.#hub.remove(topicOfUri(uri), this);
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
