import type { Replicas } from '../../backend/replicas.js';
import type { Sealer } from '../../backend/sealer.js';
import type { Call } from '../../call/call.js';
import { Journal, type StoredJournal } from '../../call/asking/journal.js';
import { callerKey, isOwner } from '../../protocol/auth.js';
import { invalidParams, type McpError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { digest } from '../../support/digest.js';
import { isObject, quote } from '../../support/json.js';
import type { EraParts } from '../era.js';
import { SharedSteps } from './shared-steps.js';

/** What a `v1.` request state holds. */
interface State {
  caller: string;
  /** A digest of the method, its target and its arguments. */
  request: string;
  expiresAt: number;
  journal: StoredJournal;
}

/** A full journal of three-byte characters, in base64, with room for the rest. */
const MAX_TOKEN_LENGTH = LIMITS.journalLength * 4 + 1024;

function requestDigest({ request: { method, params } }: Call): string {
  return digest([method, params.name ?? null, params.uri ?? null, params.arguments ?? {}]);
}

function refused(reason: string): McpError {
  return invalidParams(`The requestState ${reason}. Send the request again without it to start over.`);
}

/** Carries a call's journal from one request to the next, by way of the client. */
export class RequestState {
  readonly #sealer: Sealer;
  readonly #replicas: Replicas;
  readonly #ttlMs: number;

  constructor({ sealer, replicas, settings }: EraParts) {
    this.#sealer = sealer;
    this.#replicas = replicas;
    this.#ttlMs = settings.requestStateTtlMs;
  }

  seal(call: Call): string {
    const state: State = {
      caller: callerKey(call.auth),
      request: requestDigest(call),
      expiresAt: Date.now() + this.#ttlMs,
      journal: call.journal.toJSON(),
    };
    return this.#sealer.seal('request-state', JSON.stringify(state));
  }

  /** Gives the call its journal, with the answers that this request brings. */
  resume(call: Call): void {
    const { requestState, inputResponses } = call.request.params;
    const responses = inputResponses ?? {};
    if (!isObject(responses)) throw invalidParams('"inputResponses" must be an object of answers by key.');
    if (requestState != null) {
      call.journal = new Journal(this.#open(requestState, call));
      call.stepStore = new SharedSteps(this.#replicas, call, this.#ttlMs);
    }

    for (const [key, result] of Object.entries(responses)) {
      if (!isObject(result))
        throw invalidParams(`The answer ${quote(key)} in "inputResponses" must be an object.`);
      if (requestState != null) call.journal.answer(key, { result });
      else call.journal.answers.set(key, { reply: { result }, digest: undefined });
    }
  }

  #open(token: unknown, call: Call): StoredJournal {
    if (typeof token !== 'string') throw refused('is not a string');
    if (token.length > MAX_TOKEN_LENGTH) throw refused('is larger than any that this server gives');
    const text = this.#sealer.open('request-state', token);
    if (text === undefined)
      throw refused('was altered, or sealed with a secret that this server does not have');

    const state = JSON.parse(text) as State;
    if (!isOwner(call.auth, state.caller)) throw refused('belongs to another caller');
    if (state.request !== requestDigest(call))
      throw refused('belongs to another request, or to other arguments');
    if (state.expiresAt <= Date.now()) throw refused('has expired');
    return state.journal;
  }
}
