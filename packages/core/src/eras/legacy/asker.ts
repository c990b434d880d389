import type { Round } from '../../context/round.js';
import { elicitationComplete, type Notice } from '../../protocol/notice.js';
import { digest } from '../../support/digest.js';
import type { EraParts } from '../era.js';
import { Interview } from './interview.js';
import type { LegacySession } from './session.js';
import type { Switchboard } from './switchboard.js';

function visitKey(elicitationId: string): string {
  return `elicitation:${digest(elicitationId)}`;
}

/** Asks legacy clients, and remembers which of them were sent to a URL. */
export class Asker {
  readonly #parts: EraParts;
  readonly #switchboard: Switchboard;

  constructor(parts: EraParts, switchboard: Switchboard) {
    this.#parts = parts;
    this.#switchboard = switchboard;
  }

  /** Resolves when all the answers are in, or when the call has ended without them. */
  async ask({ call, replay }: Round<LegacySession>): Promise<undefined> {
    for (const { elicitationId } of replay.questions.values()) {
      if (elicitationId !== undefined) await this.#rememberVisit(elicitationId, call.peer);
    }
    if (call.hasLeft) call.cancel();
    if (call.outcome) return;
    const refusal = call.exchange.openStream();
    if (refusal) throw refusal;

    await new Interview(call, this.#switchboard, replay.questions).run(
      this.#parts.settings.requestStateTtlMs,
    );
  }

  /** Tells the sessions that were sent to a URL under this id, and no others. Never rejects. */
  async completeVisit(elicitationId: string): Promise<void> {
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

  /** By way of an open call where there is one, whose stream will do for a session without a GET stream. */
  #tell(sessionKey: string, notice: Notice): Promise<void> {
    const [call] = this.#switchboard.calls(sessionKey);
    return call
      ? call.peer.notify(notice, call)
      : this.#switchboard.deliver(sessionKey, { type: 'notice', notice });
  }

  #rememberVisit(elicitationId: string, session: LegacySession): Promise<void> {
    const { replicas, settings } = this.#parts;
    const { key, caller } = session.facts;
    return replicas.write(visitKey(elicitationId), key, '', settings.requestStateTtlMs, {
      owner: caller || key,
    });
  }
}
