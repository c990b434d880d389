// Remembers which sessions were sent to a URL, to tell them when the visit is over.
import { elicitationComplete } from '../../protocol/notice.js';
import { digest } from '../../support/digest.js';
import type { EraParts } from '../era.js';
import type { SessionRouter } from './session-router.js';
import type { SessionFacts } from './session-token.js';

function visitKey(elicitationId: string): string {
  return `elicitation:${digest(elicitationId)}`;
}

export function rememberVisit(
  { replicas, settings }: EraParts,
  id: string,
  facts: SessionFacts,
): Promise<void> {
  return replicas.write(visitKey(id), facts.key, '', settings.requestStateTtlMs, { owner: facts.caller });
}

/** Tells the sessions that were sent to a URL under this id, and no others. Never rejects. */
export async function completeVisit(
  { replicas, log }: EraParts,
  router: SessionRouter,
  id: string,
): Promise<void> {
  try {
    const notice = elicitationComplete(id);
    const sessions = await replicas.read(visitKey(id));
    await replicas.remove(visitKey(id));
    for (const key of sessions.keys()) {
      // A session may have no GET stream, so the notice goes through an open call if there is one.
      const [call] = router.calls(key);
      await (call ? call.peer.notify(notice, call) : router.deliver(key, { type: 'notice', notice }));
    }
  } catch (err) {
    log.warn({ err }, 'Could not tell a client that its visit to a URL is complete.');
  }
}
