import type { Broadcast, Replicas } from '../backend/replicas.js';
import { LIST_CHANGES, Notice, resourceUpdated, uriOfTopic } from '../protocol/notice.js';
import type { Logger } from '../support/logger.js';
import { visitPaced } from '../support/paced.js';
import { memberTest, type SentAudience } from './audience.js';
import type { Hub } from './hub.js';

export type SentNotice = Pick<Notice, 'topic' | 'method' | 'params'>;

export function reviveNotice({ topic, method, params }: SentNotice): Notice {
  return new Notice(topic, method, params);
}

/** Carries notices to the listeners of every replica. */
export class Announcer {
  readonly #hub: Hub;
  readonly #replicas: Replicas;
  readonly #log: Logger;
  readonly #broadcast: Broadcast<SentNotice>;
  readonly #broadcastTo: Broadcast<[SentAudience, SentNotice]>;

  constructor(hub: Hub, replicas: Replicas, log: Logger) {
    this.#hub = hub;
    this.#replicas = replicas;
    this.#log = log;
    this.#broadcast = replicas.topic('notice', (sent) => hub.deliver(reviveNotice(sent)));
    // A topic of its own, since a replica that knows no audiences would pass the notice on to everyone.
    this.#broadcastTo = replicas.topic('audience-notice', ([audience, sent]) =>
      hub.deliverTo(memberTest(audience), reviveNotice(sent)),
    );
    replicas.onRecovered(() => this.#refetch());
  }

  /** Local listeners are told at once, whatever becomes of the backend. Never rejects. */
  async announce(notice: Notice, audience: SentAudience | undefined): Promise<void> {
    if (audience) this.#hub.deliverTo(memberTest(audience), notice);
    else this.#hub.deliver(notice);
    const sending = audience ? this.#broadcastTo([audience, notice]) : this.#broadcast(notice);
    const sent = sending.catch((err: unknown) => {
      this.#log.warn({ err, notice: notice.method }, 'A notice did not reach the other replicas.');
    });
    await this.#replicas.waitBriefly(sent);
  }

  /** Tells each listener that all it watches may have changed. */
  #refetch(): Promise<void> {
    return visitPaced(this.#hub.topics(), (topic) => {
      const uri = uriOfTopic(topic);
      const notice =
        uri === undefined ? LIST_CHANGES.find((each) => each.topic === topic) : resourceUpdated(uri);
      if (notice) this.#hub.deliver(notice);
    });
  }
}
