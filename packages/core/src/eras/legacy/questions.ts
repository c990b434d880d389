import type { OpenQuestion } from '../../call/asking/replay.js';
import { encodeJson, encodeNotification } from '../../protocol/encode.js';
import { ErrorCode, McpError, unavailable } from '../../protocol/errors.js';
import type { InputRequest } from '../../protocol/input-types.js';
import { elicitationComplete, type Notice } from '../../protocol/notice.js';
import { digest, randomId } from '../../support/digest.js';
import { startTimer } from '../../support/timers.js';
import type { EraParts } from '../era.js';
import { QUESTION } from './call-response.js';
import type { LegacyCall } from './legacy-call.js';
import { translateQuestion } from './older-revisions.js';
import type { SessionRouter } from './session-router.js';
import type { LegacySession } from './session.js';

function encodeQuestion(id: string, { method, params }: InputRequest, elicitationId = id): string {
  return encodeJson({
    jsonrpc: '2.0',
    id,
    method,
    params: params.mode === 'url' ? { ...params, elicitationId } : params,
  });
}

/** Sends one round's questions down the call's stream as requests, and records the answers. */
export class PendingQuestions {
  readonly #call: LegacyCall;
  readonly #router: SessionRouter;
  readonly #unsent: Map<string, OpenQuestion>;
  /** By the id of each request that is out, the function that stops waiting for it. */
  readonly #waiting = new Map<string, () => void>();
  #finish: (error?: McpError) => void = () => {};

  constructor(call: LegacyCall, router: SessionRouter, questions: ReadonlyMap<string, OpenQuestion>) {
    this.#call = call;
    this.#router = router;
    this.#unsent = new Map(questions);
  }

  /** Resolves when all the answers are in, or when the call has ended without them. */
  async run(timeoutMs: number): Promise<void> {
    const finished = new Promise<McpError | undefined>((resolve) => (this.#finish = resolve));
    const timer = startTimer(timeoutMs, () => {
      const message = `The client did not answer within ${timeoutMs} ms (requestStateTtlMs). Call again.`;
      this.#finish(new McpError(ErrorCode.InternalError, message));
    });
    this.#call.onEnd(this.#finish);
    const waited = this.#call.waitForClient(finished, () => this.#withdraw());
    this.#sendMore();

    const error = await waited;
    clearTimeout(timer);
    this.#withdraw();
    if (error) throw error;
  }

  /** If the stream's backlog is full, the remaining questions wait until an answer shows that the client is reading. */
  #sendMore(): void {
    const { journal, peer } = this.#call;
    for (const [key, question] of this.#unsent) {
      const id = randomId();
      const { request, restore } = translateQuestion(question.request, peer.protocolVersion);
      const stopWaiting = this.#router.awaitAnswer(peer.facts.key, id, (reply) => {
        journal.answer(key, restore(reply));
        this.#forget(id);
        this.#sendMore();
      });
      this.#waiting.set(id, stopWaiting);
      // A client in this process may answer before `send` returns.
      this.#unsent.delete(key);
      if (this.#send(id, encodeQuestion(id, request, question.elicitationId))) continue;
      this.#unsent.set(key, question);
      this.#forget(id);
      break;
    }
    if (this.#waiting.size > 0) return;
    if (this.#unsent.size === 0) return this.#finish();
    this.#finish(unavailable('The client is not reading its stream, so it could not be asked. Call again.'));
  }

  /** Lets the client close the forms that no longer matter. */
  #withdraw(): void {
    for (const requestId of this.#waiting.keys()) {
      this.#forget(requestId);
      const params = { requestId, reason: 'The call has ended.' };
      this.#send(requestId, encodeNotification('notifications/cancelled', params));
    }
  }

  /** A stream that can be resumed keeps the last message about each question. */
  #send(id: string, json: string): boolean {
    const { stream, exchange } = this.#call;
    return stream ? stream.send(json, QUESTION + id) : exchange.send(json);
  }

  #forget(id: string): void {
    this.#waiting.get(id)?.();
    this.#waiting.delete(id);
    this.#call.stream?.drop(QUESTION + id);
  }
}

function visitKey(elicitationId: string): string {
  return `elicitation:${digest(elicitationId)}`;
}

/** Remembers which sessions were sent to a URL, to tell them when the visit is over. */
export class UrlVisits {
  readonly #parts: EraParts;
  readonly #router: SessionRouter;

  constructor(parts: EraParts, router: SessionRouter) {
    this.#parts = parts;
    this.#router = router;
  }

  remember(elicitationId: string, session: LegacySession): Promise<void> {
    const { replicas, settings } = this.#parts;
    const holding = { owner: session.facts.caller };
    return replicas.write(
      visitKey(elicitationId),
      session.facts.key,
      '',
      settings.requestStateTtlMs,
      holding,
    );
  }

  /** Tells the sessions that were sent to a URL under this id, and no others. Never rejects. */
  async complete(elicitationId: string): Promise<void> {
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

  /** A session may have no GET stream, so the notice goes through an open call if there is one. */
  #tell(sessionKey: string, notice: Notice): Promise<void> {
    const [call] = this.#router.calls(sessionKey);
    return call
      ? call.peer.notify(notice, call)
      : this.#router.deliver(sessionKey, { type: 'notice', notice });
  }
}
