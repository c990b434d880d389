import type { Replicas } from '../../backend/replicas.js';
import type { Holding } from '../../backend/store.js';
import type { Call } from '../../call/call.js';
import type { StepStore } from '../../call/asking/replay.js';
import { holderKey } from '../../protocol/auth.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { quote } from '../../support/json.js';
import type { Logger } from '../../support/logger.js';

/** Stands for a value that did not fit. */
const VALUE_LOST = '!v1:lost';

/** A client that lost a reply sends the same state again, which lacks the steps that have since finished. */
export class SharedSteps implements StepStore {
  readonly #store: Replicas;
  readonly #key: string;
  readonly #ttlMs: number;
  readonly #holding: Holding;
  readonly #log: Logger;

  constructor(store: Replicas, callId: string, { auth, exchange }: Call, ttlMs: number) {
    this.#store = store;
    this.#key = `steps:${callId}`;
    this.#ttlMs = ttlMs;
    this.#holding = { owner: holderKey(auth), keep: true };
    this.#log = exchange.log;
  }

  /** Reads before each step that would run, since a run that was cancelled may still be going. */
  async find(key: string): Promise<string | undefined> {
    const json = await this.#store.get(this.#key, key);
    if (json !== VALUE_LOST) return json;
    throw new McpError(
      ErrorCode.InternalError,
      `The step ${quote(key)} ran when this request was first sent, but its value could not be stored. ` +
        'Check its effects before you start the call over.',
    );
  }

  /** The step has happened by now, so failing the call would only invite a repeat. */
  async save(key: string, json: string): Promise<string> {
    try {
      const first = await this.#store.claim(this.#key, key, json, this.#ttlMs, this.#holding);
      return first === VALUE_LOST ? json : first;
    } catch (err) {
      // The note names no owner, so that it fits although the caller's share is used up.
      const consequence = await this.#store
        .claim(this.#key, key, VALUE_LOST, this.#ttlMs, { keep: true })
        .then(
          () => 'fail',
          () => 'repeat it',
        );
      this.#log.warn(
        { err, step: key },
        `Could not store a finished step. A round sent again would ${consequence}.`,
      );
      return json;
    }
  }
}
