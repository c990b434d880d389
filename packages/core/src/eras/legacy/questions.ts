// A legacy client gets each question as a request, and answers in a message of its own, which may reach any replica.
// The request's id is `q1.REPLICA.RANDOM`, so the answer can join its call.
import type { ClientResponse } from '../../call/asking/journal.js';
import type { PendingQuestion } from '../../call/asking/pause.js';
import type { Call } from '../../call/call.js';
import type { Exchange } from '../../call/exchange.js';
import { readFailure } from '../../call/live/events.js';
import type { LiveCalls, Visitor } from '../../call/live/live-calls.js';
import { storedCallerOf, type StoredCaller } from '../../call/stored-caller.js';
import { encodeJson, encodeNotification } from '../../protocol/encode.js';
import type { RpcResponse } from '../../protocol/envelope.js';
import { randomId } from '../../support/digest.js';
import type { EraParts } from '../era.js';
import { streamKey } from './call-response.js';
import { translateQuestion } from './older-revisions.js';
import type { ResumableStream } from './resumable-stream.js';
import type { SessionFacts } from './session-token.js';
import type { LegacySession } from './session.js';
import { rememberVisit } from './url-visits.js';

const QUESTION_ID = /^q1\.([\w-]{6})\.[\w-]{22}$/;
const LONGEST_FAILURE = 1000;

/** What an answer brings to its call. */
interface AnswerInput {
  readonly reply: ClientResponse;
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
      write: ([refusal]) => (refusal ? reject(readFailure(refusal)) : resolve()),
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
  readonly #parts: EraParts;
  readonly #known = new WeakSet<PendingQuestion>();
  /** The ids of the requests that are out. */
  readonly #out = new Set<string>();

  constructor(call: Call<LegacySession>, stream: ResumableStream | undefined, parts: EraParts) {
    this.#call = call;
    this.#stream = stream;
    this.#parts = parts;
  }

  /** Sends those that it has not been given before. */
  send(questions: Iterable<PendingQuestion>): void {
    for (const question of questions) {
      if (!this.#known.has(question)) this.#sendOne(question).catch((error: Error) => question.fail(error));
      this.#known.add(question);
    }
  }

  /** Lets the client close the forms that no longer matter. */
  withdraw(): void {
    for (const requestId of this.#out) {
      this.#forget(requestId);
      const params = { requestId, reason: 'The call has ended.' };
      this.#write(requestId, encodeNotification('notifications/cancelled', params));
    }
  }

  async #sendOne(question: PendingQuestion): Promise<void> {
    const { peer, asking } = this.#call;
    const { elicitationId } = question;
    // The visit is on record before the user can finish it.
    if (elicitationId !== undefined) await rememberVisit(this.#parts, elicitationId, peer.facts);
    if (this.#call.hasEnded) return;

    const { live } = this.#parts;
    const id = `q1.${live.tag}.${randomId()}`;
    const { request, restore } = translateQuestion(question.request, peer.protocolVersion);
    this.#out.add(id);
    live.held.set(streamKey(peer.facts, id), {
      join: (reader, _after, { reply, caller }: AnswerInput) => {
        asking.pause.admit(caller);
        this.#forget(id);
        question.answer(restore(reply));
        reader.write([], true);
      },
    });
    const { method, params } = request;
    const sent = params.mode === 'url' ? { ...params, elicitationId: elicitationId ?? id } : params;
    this.#write(id, encodeJson({ jsonrpc: '2.0', id, method, params: sent }));
  }

  /** With its key, the last message about a question is never dropped, and a stream that can be resumed keeps it. */
  #write(id: string, json: string): void {
    if (this.#stream) this.#stream.send(json, `question:${id}`, true);
    else this.#call.exchange.send(json, `question:${id}`);
  }

  #forget(id: string): void {
    this.#out.delete(id);
    this.#parts.live.held.delete(streamKey(this.#call.peer.facts, id));
    this.#stream?.drop(`question:${id}`);
  }
}
