import type { Broadcast, Replicas } from '../backend/replicas.js';
import { LIST_CHANGES, Notice, resourceUpdated, uriOfTopic } from '../protocol/notice.js';
import type { Logger } from '../support/logger.js';
import { visitPaced } from '../support/paced.js';
import { isInGroup, type CallerGroup } from '../protocol/audience.js';
import type { Hub } from './hub.js';
import type { KeyOf, Selection } from './listener-set.js';

export type SentNotice = Pick<Notice, 'topic' | 'method' | 'params'>;

export function reviveNotice({ topic, method, params }: SentNotice): Notice {
  return new Notice(topic, method, params);
}

const tenantOf: KeyOf = (auth) => auth?.tenant;

function select(group: CallerGroup | undefined): Selection | undefined {
  if (!group) return undefined;
  const lookUp = group.tenant === null ? undefined : { keyOf: tenantOf, key: group.tenant };
  return { id: JSON.stringify(group), includes: (auth) => isInGroup(auth, group), lookUp };
}

/** Carries notices to the listeners of every replica. */
export class Announcer {
  readonly #hub: Hub;
  readonly #replicas: Replicas;
  readonly #log: Logger;
  readonly #broadcast: Broadcast<SentNotice & { audience: CallerGroup | undefined }>;

  constructor(hub: Hub, replicas: Replicas, log: Logger) {
    this.#hub = hub;
    this.#replicas = replicas;
    this.#log = log;
    this.#broadcast = replicas.topic('notice', (sent) =>
      hub.deliver(reviveNotice(sent), select(sent.audience)),
    );
    replicas.onRecovered(() => this.#refetch());
  }

  /** Local listeners are told at once, whatever becomes of the backend. Never rejects. */
  async announce(notice: Notice, audience: CallerGroup | undefined): Promise<void> {
    this.#hub.deliver(notice, select(audience));
    const { topic, method, params } = notice;
    const sent = this.#broadcast({ topic, method, params, audience }).catch((err: unknown) => {
      this.#log.warn({ err, notice: method }, 'A notice did not reach the other replicas.');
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
