import { elicitationComplete, type Notice } from '../../protocol/notice.js';
import { digest } from '../../support/digest.js';
import type { EraParts } from '../era.js';
import type { SessionRouter } from './session-router.js';
import type { LegacySession } from './session.js';

function visitKey(elicitationId: string): string {
  return `elicitation:${digest(elicitationId)}`;
}

/** Remembers which sessions were sent to a URL, to tell them when the visit is over. */
export class UrlVisits {
  readonly #parts: EraParts;
  readonly #router: SessionRouter;

  constructor(parts: EraParts, router: SessionRouter) {
    this.#parts = parts;
    this.#router = router;
  }

  remember(elicitationId: string, session: LegacySession): Promise<void> {
    const { replicas, settings } = this.#parts;
    const holding = { owner: session.facts.caller };
    return replicas.write(
      visitKey(elicitationId),
      session.facts.key,
      '',
      settings.requestStateTtlMs,
      holding,
    );
  }

  /** Tells the sessions that were sent to a URL under this id, and no others. Never rejects. */
  async complete(elicitationId: string): Promise<void> {
    const { replicas, log } = this.#parts;
    try {
      const notice = elicitationComplete(elicitationId);
      const sessions = await replicas.read(visitKey(elicitationId));
      await replicas.remove(visitKey(elicitationId));
      for (const key of sessions.keys()) await this.#tell(key, notice);
    } catch (err) {
      log.warn({ err }, 'Could not tell a client that its visit to a URL is complete.');
    }
  }

  /** A session may have no GET stream, so the notice goes through an open call if there is one. */
  #tell(sessionKey: string, notice: Notice): Promise<void> {
    const [call] = this.#router.calls(sessionKey);
    return call
      ? call.peer.notify(notice, call)
      : this.#router.deliver(sessionKey, { type: 'notice', notice });
  }
}
