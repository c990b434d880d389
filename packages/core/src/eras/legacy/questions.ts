// A legacy client gets each question as a request, and answers in a message of its own, which may reach any replica.
// The request's id is `q1.REPLICA.RANDOM`, so the answer can join its call.
import type { Reply } from '../../call/asking/journal.js';
import type { PendingQuestion } from '../../call/asking/pause.js';
import type { Call } from '../../call/call.js';
import type { Exchange } from '../../call/exchange.js';
import { QUESTION, readFailure } from '../../call/live/events.js';
import type { LiveCalls, Visitor } from '../../call/live/live-calls.js';
import { storedCallerOf, type StoredCaller } from '../../call/stored-caller.js';
import { encodeJson, encodeNotification } from '../../protocol/encode.js';
import type { RpcResponse } from '../../protocol/envelope.js';
import { unavailable } from '../../protocol/errors.js';
import { randomId } from '../../support/digest.js';
import { streamKey } from './call-response.js';
import type { LegacyParts } from './legacy-call.js';
import { translateQuestion } from './older-revisions.js';
import type { ResumableStream } from './resumable-stream.js';
import type { SessionFacts } from './session-token.js';
import type { LegacySession } from './session.js';

const QUESTION_ID = /^q1\.([\w-]{6})\.[\w-]{22}$/;
const LONGEST_FAILURE = 1000;

/** What an answer brings to its call. */
interface AnswerInput {
  readonly reply: Reply;
  readonly caller: StoredCaller;
}

/** Takes an answer to its call. Rejects if the call refuses it, and then the question stays open. */
export function deliverAnswer(
  live: LiveCalls,
  facts: SessionFacts,
  { id, result, error }: RpcResponse,
  exchange: Exchange,
): Promise<void> {
  const replica = typeof id === 'string' && QUESTION_ID.exec(id)?.[1];
  if (!replica) return Promise.resolve();
  const failure =
    typeof error?.message === 'string' ? error.message.slice(0, LONGEST_FAILURE) : 'it gave no reason';
  const input: AnswerInput = { reply: result ? { result } : { failure }, caller: storedCallerOf(exchange) };
  return new Promise((resolve, reject) => {
    const visitor: Visitor = {
      position: 0,
      write: ([refusal]) => (refusal ? reject(readFailure(refusal)) : resolve(), true),
      // The call's own stream tells the client what has become of it.
      miss: () => resolve(),
    };
    live.join({ key: streamKey(facts, id), replica }, visitor, input);
  });
}

/** Sends one call's questions down its stream, and gives each its answer. */
export class SentQuestions {
  readonly #call: Call<LegacySession>;
  readonly #stream: ResumableStream | undefined;
  readonly #era: LegacyParts;
  readonly #known = new WeakSet<PendingQuestion>();
  readonly #unsent = new Set<PendingQuestion>();
  /** The ids of the requests that are out. */
  readonly #out = new Set<string>();

  constructor(call: Call<LegacySession>, stream: ResumableStream | undefined, era: LegacyParts) {
    this.#call = call;
    this.#stream = stream;
    this.#era = era;
  }

  /** Sends those that it has not been given before. */
  send(questions: Iterable<PendingQuestion>): void {
    for (const question of questions) {
      if (this.#known.has(question)) continue;
      this.#known.add(question);
      if (question.elicitationId === undefined) this.#unsent.add(question);
      else void this.#sendVisit(question, question.elicitationId);
    }
    this.#sendUnsent();
  }

  /** Lets the client close the forms that no longer matter. */
  withdraw(): void {
    this.#unsent.clear();
    for (const requestId of this.#out) {
      this.#forget(requestId);
      const params = { requestId, reason: 'The call has ended.' };
      this.#write(requestId, encodeNotification('notifications/cancelled', params));
    }
  }

  /** The visit is on record before the user can finish it. */
  async #sendVisit(question: PendingQuestion, elicitationId: string): Promise<void> {
    try {
      await this.#era.visits.remember(elicitationId, this.#call.peer);
    } catch (error) {
      return question.fail(error as Error);
    }
    if (this.#call.hasEnded) return;
    this.#unsent.add(question);
    this.#sendUnsent();
  }

  /** If the stream's backlog is full, the remaining questions wait until an answer shows that the client is reading. */
  #sendUnsent(): void {
    for (const question of this.#unsent) {
      // A client in this process may answer before the question's write returns.
      this.#unsent.delete(question);
      if (this.#sendOne(question)) continue;
      this.#unsent.add(question);
      break;
    }
    if (this.#out.size > 0) return;
    for (const question of this.#unsent)
      question.fail(
        unavailable('The client is not reading its stream, so it could not be asked. Call again.'),
      );
    this.#unsent.clear();
  }

  #sendOne(question: PendingQuestion): boolean {
    const { live } = this.#era;
    const { peer, asking } = this.#call;
    const id = `q1.${live.tag}.${randomId()}`;
    const { request, restore } = translateQuestion(question.request, peer.protocolVersion);
    this.#out.add(id);
    live.add(streamKey(peer.facts, id), {
      join: (reader, _after, { reply, caller }: AnswerInput) => {
        asking.pause.admit(caller);
        this.#forget(id);
        question.answer(restore(reply));
        this.#sendUnsent();
        reader.write([], true);
      },
    });
    const { method, params } = request;
    const sent = params.mode === 'url' ? { ...params, elicitationId: question.elicitationId ?? id } : params;
    if (this.#write(id, encodeJson({ jsonrpc: '2.0', id, method, params: sent }))) return true;
    this.#forget(id);
    return false;
  }

  /** A stream that can be resumed keeps the last message about each question. */
  #write(id: string, json: string): boolean {
    return this.#stream?.send(json, QUESTION + id, true) ?? this.#call.exchange.send(json);
  }

  #forget(id: string): void {
    this.#out.delete(id);
    this.#era.live.delete(streamKey(this.#call.peer.facts, id));
    this.#stream?.drop(QUESTION + id);
  }
}
