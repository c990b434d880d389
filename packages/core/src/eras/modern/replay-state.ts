import { setTimeout as delay } from 'node:timers/promises';
import { Journal, type StoredJournal } from '../../call/asking/journal.js';
import { MalformedAnswer } from '../../call/asking/questions.js';
import type { Call } from '../../call/call.js';
import { Stamped } from '../../call/method-result.js';
import { holderKey } from '../../protocol/auth.js';
import type { McpError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { randomId } from '../../support/digest.js';
import { warnOnce } from '../../support/warn-once.js';
import type { EraParts } from '../era.js';
import {
  bindingOf,
  checkBinding,
  refused,
  REPEAT_MS,
  spent,
  type Answers,
  type Binding,
} from './request-state.js';
import { sharedSteps } from './shared-steps.js';

/** What a `v1.` request state holds. */
interface State extends Binding {
  expiresAt: number;
  /** Releases up to 0.2.0 left this out. */
  startedAt?: number;
  journal: StoredJournal;
}

/** A full journal of three-byte characters, in base64, with room for the rest. */
const MAX_TOKEN_LENGTH = LIMITS.journalLength * 4 + 1024;
/** A longer reply is not kept for a retry that is sent again. */
const MAX_KEPT_LENGTH = 256 * 1024;
/** How often a copy of a round looks whether the one that runs has ended. */
const POLL_MS = 200;
const RENEW_MS = 2000;
/** How long the lease of a process that has died keeps other copies waiting. */
const LEASE_MS = 6000;

/** The fields of a round's record, and those of the records of its reply and its lease, which expire sooner. */
const [ANSWERS, DONE, KEPT_REPLY, HOLDER] = ['answers:v1', 'done:v1', 'reply:v1', 'holder:v1'];

/** Carries the journal of a call that replays from one request to the next, by way of the client. */
export function sealState({ sealer, settings }: EraParts, call: Call): string {
  const state: State = {
    ...bindingOf(call),
    expiresAt: Date.now() + settings.requestStateTtlMs,
    startedAt: call.startedAt,
    journal: call.asking.journal.toJSON(),
  };
  return sealer.seal('request-state', JSON.stringify(state));
}

function openState({ sealer }: EraParts, token: string, call: Call): State {
  if (token.length > MAX_TOKEN_LENGTH) throw refused('is larger than any that this server gives');
  const text = sealer.open('request-state', token);
  if (text === undefined)
    throw refused(
      'was altered, or sealed with a secret that this server does not have (give all replicas the same secrets)',
    );
  const state = JSON.parse(text) as State;
  checkBinding(state, bindingOf(call));
  if (state.expiresAt <= Date.now()) throw refused('has expired');
  return state;
}

/**
 * A later round of a call that replays. A client can send its state twice, so the store has the first answers, lets
 * one copy run at a time, and notes the reply. Replay needs no backend, so a round goes on where that is down or full.
 */
export class ReplayedRound {
  readonly #parts: EraParts;
  readonly #payer: { readonly owner: string };
  readonly #journal: Journal;
  readonly #key: string;
  readonly #call: Call;
  /** Names this copy of the request in the round's lease, which is renewed while the copy runs. */
  readonly #id = randomId();
  #renewal: NodeJS.Timeout | undefined;
  #recorded: Promise<void> = Promise.resolve();

  /** Throws unless the token is a state for this call. */
  constructor(parts: EraParts, call: Call, token: string) {
    const { journal, startedAt } = openState(parts, token, call);
    this.#parts = parts;
    this.#payer = { owner: holderKey(call.auth) };
    this.#journal = new Journal(journal);
    this.#key = `round:${journal.id}:${journal.rounds}`;
    this.#call = call;
    call.onEnd(() => void this.#recorded.then(() => this.#releaseLease()));
    call.startedAt = startedAt ?? call.startedAt;
    call.asking.restore(this.#journal, sharedSteps(parts, journal.id, call));
  }

  /** Gives the round's reply if it has had one. Otherwise it puts the first answers that were sent in the journal. */
  async begin(given: Answers): Promise<Stamped | undefined> {
    const { replicas, settings } = this.#parts;
    let first = JSON.stringify(Object.entries(given).filter(([key]) => this.#journal.asked.has(key)));
    let [done, reply]: (string | undefined)[] = [];
    try {
      first = await replicas.claim(this.#key, ANSWERS, first, settings.requestStateTtlMs, this.#payer);
      await this.#takeLease();
      done = await replicas.get(this.#key, DONE);
      if (done !== undefined) reply = await replicas.get(`${this.#key}:reply`, KEPT_REPLY);
    } catch {
      this.#warn();
    }
    if (reply !== undefined) return new Stamped(reply);
    if (done !== undefined) throw spent('it has been answered before');
    for (const [key, result] of JSON.parse(first) as [string, Answers[string]][])
      this.#journal.answer(key, { result });
    return undefined;
  }

  /** Notes that the round has its result, which a retry that is sent again then gets. Never rejects. */
  finish(json: string | undefined): Promise<void> {
    const { replicas, settings } = this.#parts;
    return this.#record(async () => {
      try {
        if (json !== undefined && json.length <= MAX_KEPT_LENGTH)
          await replicas.claim(`${this.#key}:reply`, KEPT_REPLY, json, REPEAT_MS, this.#payer);
      } finally {
        await replicas.claim(this.#key, DONE, '', settings.requestStateTtlMs, this.#payer);
      }
    });
  }

  /** Notes that the round has ended with an error, after which only a malformed answer may be sent again. */
  fail(error: McpError): Promise<void> {
    if (!(error instanceof MalformedAnswer)) return this.finish(undefined);
    return this.#record(() => this.#parts.replicas.remove(this.#key, ANSWERS));
  }

  #record(write: () => Promise<void>): Promise<void> {
    this.#recorded = write().catch(() => this.#warn());
    return this.#parts.replicas.waitBriefly(this.#recorded);
  }

  async #takeLease(): Promise<void> {
    while (!(await this.#changeLease(null, this.#id))) {
      await delay(POLL_MS);
      if (this.#call.hasEnded) return;
    }
    this.#renewal = setInterval(
      () => this.#changeLease(this.#id, this.#id).catch(() => {}),
      RENEW_MS,
    ).unref();
    if (this.#call.hasEnded) this.#releaseLease();
  }

  /** If this fails, the lease expires. */
  #releaseLease(): void {
    clearInterval(this.#renewal);
    if (this.#renewal) this.#changeLease(this.#id, null).catch(() => {});
  }

  #changeLease(from: string | null, to: string | null): Promise<boolean> {
    const update = { ...this.#payer, when: { [HOLDER]: from }, set: { [HOLDER]: to }, ttlMs: LEASE_MS };
    return this.#parts.replicas.update(`${this.#key}:lease`, update);
  }

  #warn(): void {
    warnOnce(
      this.#parts,
      this.#parts.log,
      'The backend could not record an answer, since it is down or full. A client that sends one twice runs the handler twice.',
    );
  }
}
