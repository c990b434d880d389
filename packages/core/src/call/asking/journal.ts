import { McpError, ErrorCode } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { JsonObject } from '../../support/json.js';

/** What the client said to a question: its result, or the message of its error. */
export type ClientResponse = { readonly result: JsonObject } | { readonly failure: string };

export interface Answer {
  readonly reply: ClientResponse;
  /** The digest of the question. */
  readonly digest: string;
}

/** A journal as JSON. Sealed state and stored tasks hold this, so a change needs a new format version. */
export interface StoredJournal {
  id: string;
  rounds: number;
  steps: [key: string, json: string][];
  answers: [key: string, answer: Answer][];
  asked: [key: string, digest: string][];
}

/** What a call has done and been told so far, which lets its handler run again without repeating it. */
export class Journal {
  /** The call's id. */
  readonly id: string;
  /** How many rounds have ended with questions. */
  rounds: number;
  /** Each finished step's value as JSON, or empty text for `undefined`. */
  readonly steps: Map<string, string>;
  readonly answers: Map<string, Answer>;
  /** The questions that are out with the client. */
  readonly asked: Map<string, string>;

  /** Takes a stored journal, or the id of a new call. */
  constructor(from: StoredJournal | string) {
    const stored = typeof from === 'string' ? undefined : from;
    this.id = stored?.id ?? (from as string);
    this.rounds = stored?.rounds ?? 0;
    this.steps = new Map(stored?.steps);
    this.answers = new Map(stored?.answers);
    this.asked = new Map(stored?.asked);
  }

  /** Records the reply to a question that is out. Any other key is ignored. */
  answer(key: string, reply: ClientResponse): void {
    const digest = this.asked.get(key);
    if (digest === undefined) return;
    this.asked.delete(key);
    this.answers.set(key, { reply, digest });
  }

  toJSON(): StoredJournal {
    const { id, rounds, steps, answers, asked } = this;
    return { id, rounds, steps: [...steps], answers: [...answers], asked: [...asked] };
  }

  /** Holds in every era, so that a handler which works for one client works for all. */
  checkSize(): void {
    if (JSON.stringify(this).length <= LIMITS.journalLength) return;
    throw new McpError(
      ErrorCode.InternalError,
      `The steps and answers of this call exceed the limit of ${LIMITS.journalLength} characters. ` +
        'Keep large values in a store of your own, and return their id from ctx.step.',
    );
  }
}
