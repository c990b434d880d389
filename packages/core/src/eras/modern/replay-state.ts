import { setTimeout as delay } from 'node:timers/promises';
import { Journal, type StoredJournal } from '../../call/asking/journal.js';
import { MalformedAnswer } from '../../call/asking/questions.js';
import type { Call } from '../../call/call.js';
import { Stamped } from '../../call/method-result.js';
import { holderKey } from '../../protocol/auth.js';
import type { McpError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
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
import { RoundLease } from './round-lease.js';
import { SharedSteps } from './shared-steps.js';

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

/** The fields of a round's record, and that of the record of its reply, which expires sooner. */
const [ANSWERS, DONE, REPLY] = ['answers:v1', 'done:v1', 'reply:v1'];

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
    throw refused('was altered, or sealed with a secret that this server does not have');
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
  readonly #holding: { readonly owner: string };
  readonly #journal: Journal;
  readonly #key: string;
  readonly #call: Call;
  readonly #lease: RoundLease;
  #recorded: Promise<void> = Promise.resolve();

  /** Throws unless the token is a state for this call. */
  constructor(parts: EraParts, call: Call, token: string) {
    const { journal, startedAt } = openState(parts, token, call);
    this.#parts = parts;
    this.#holding = { owner: holderKey(call.auth) };
    this.#journal = new Journal(journal);
    this.#key = `round:${journal.id}:${journal.rounds}`;
    this.#call = call;
    this.#lease = new RoundLease(parts.replicas, `${this.#key}:lease`, this.#holding);
    call.onEnd(() => void this.#recorded.then(() => this.#lease.release()));
    call.startedAt = startedAt ?? call.startedAt;
    call.asking.restore(
      this.#journal,
      new SharedSteps(parts.replicas, journal.id, call, parts.settings.requestStateTtlMs),
    );
  }

  /** Gives the round's reply if it has had one. Otherwise it puts the first answers that were sent in the journal. */
  async begin(given: Answers): Promise<Stamped | undefined> {
    const { replicas, settings } = this.#parts;
    let first = JSON.stringify(Object.entries(given).filter(([key]) => this.#journal.asked.has(key)));
    let [done, reply]: (string | undefined)[] = [];
    try {
      first = await replicas.claim(this.#key, ANSWERS, first, settings.requestStateTtlMs, this.#holding);
      await this.#waitForTurn();
      done = await replicas.get(this.#key, DONE);
      if (done !== undefined) reply = await replicas.get(`${this.#key}:reply`, REPLY);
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
          await replicas.claim(`${this.#key}:reply`, REPLY, json, REPEAT_MS, this.#holding);
      } finally {
        await replicas.claim(this.#key, DONE, '', settings.requestStateTtlMs, this.#holding);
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

  async #waitForTurn(): Promise<void> {
    while (!this.#call.hasEnded && !(await this.#lease.take())) await delay(POLL_MS);
    if (this.#call.hasEnded) this.#lease.release();
  }

  #warn(): void {
    warnOnce(
      this.#parts,
      this.#parts.log,
      'The backend could not record an answer, since it is down or full. A client that sends one twice runs the handler twice.',
    );
  }
}
