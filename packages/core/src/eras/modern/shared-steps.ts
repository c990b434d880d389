import type { StepStore } from '../../call/asking/replay.js';
import type { Call } from '../../call/call.js';
import { holderKey } from '../../protocol/auth.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { quote } from '../../support/json.js';
import type { EraParts } from '../era.js';

/** Stands for a value that did not fit. */
const VALUE_LOST = '!v1:lost';

/** A client that lost a reply sends the same state again, which lacks the steps that have since finished. */
export function sharedSteps({ replicas, settings }: EraParts, callId: string, call: Call): StepStore {
  const record = `steps:${callId}`;
  const claim = (key: string, json: string, owner?: string): Promise<string> =>
    replicas.claim(record, key, json, settings.requestStateTtlMs, { owner, keep: true });
  return {
    // This reads before each step that would run, since a run that was cancelled may still be going.
    async find(key) {
      const json = await replicas.get(record, key);
      if (json !== VALUE_LOST) return json;
      throw new McpError(
        ErrorCode.InternalError,
        `The step ${quote(key)} ran when this request was first sent, but its value could not be stored. ` +
          'Check its effects before you start the call over.',
      );
    },
    // The step has happened by now, so failing the call would only invite a repeat.
    async save(key, json) {
      try {
        const first = await claim(key, json, holderKey(call.auth));
        return first === VALUE_LOST ? json : first;
      } catch (err) {
        // The note names no owner, so that it fits although the caller's share is used up.
        const isNoted = await claim(key, VALUE_LOST).then(Boolean, () => false);
        const message = `Could not store a finished step. A round sent again would ${isNoted ? 'fail' : 'repeat it'}.`;
        call.exchange.log.warn({ err, step: key }, message);
        return json;
      }
    },
  };
}
