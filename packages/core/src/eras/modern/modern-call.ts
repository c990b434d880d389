import type { PendingQuestion } from '../../call/asking/pause.js';
import type { OpenQuestion } from '../../call/asking/questions.js';
import { Call, type Ending } from '../../call/call.js';
import type { Retry } from '../../call/dispatcher.js';
import type { Exchange } from '../../call/exchange.js';
import { Frame } from '../../call/frame.js';
import { failureEvent, REPLY } from '../../call/live/events.js';
import { Cacheable, Stamped, Streaming, type MethodResult } from '../../call/method-result.js';
import type { Method } from '../../call/method.js';
import { keepAddress } from '../../call/origin.js';
import { outcomeOfEnding } from '../../call/outcome.js';
import { UNCACHED } from '../../catalog/cache-hints.js';
import { encodeError, encodeResult } from '../../protocol/encode.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import { ErrorCode, McpError, UsageError, type RefusalKind } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/json.js';
import { isPromise } from '../../support/maybe-promise.js';
import { refusalKindOf, type EraParts } from '../era.js';
import { ModernClient } from './modern-client.js';
import { ReplayedRound, sealState } from './replay-state.js';
import { pausedBindingOf, readAnswers, refused, REPEAT_MS } from './request-state.js';
import { interruption, isPausedState, joinPausedCall, RetryStream } from './retry.js';
import type { Stamper } from './stamper.js';

const REFUSALS = new Map<number, RefusalKind>([
  [ErrorCode.MethodNotFound, 'not-found'],
  [ErrorCode.HeaderMismatch, 'malformed'],
  [ErrorCode.MissingCapability, 'malformed'],
  [ErrorCode.UnsupportedVersion, 'malformed'],
]);

/** A 2026-07-28 call. A question is the reply to its request, and what follows goes to the retry that answers it. */
export class ModernCall extends Call<ModernClient> {
  readonly #parts: EraParts;
  readonly #stamper: Stamper;
  /** Set from the first pause on. */
  #stream: RetryStream | undefined;
  #round: ReplayedRound | undefined;

  constructor(request: RpcRequest, exchange: Exchange, parts: EraParts, stamper: Stamper) {
    super(request, new ModernClient(request), exchange, parts.services);
    this.#parts = parts;
    this.#stamper = stamper;
  }

  override get canAskNow(): boolean {
    return this.#stream?.isJoined ?? true;
  }

  get needsListener(): boolean {
    return !this.exchange.channel && this.#parts.replicas.isAlone;
  }

  get #bringsAnswers(): boolean {
    const { requestState, inputResponses } = this.request.params;
    return requestState !== undefined || inputResponses !== undefined;
  }

  /** What the request brings of an earlier one, if anything. */
  retry(method: Method): Retry | undefined {
    if (!this.#bringsAnswers || method.readsAnswers) return undefined;
    const { requestState } = this.request.params;
    return {
      hasState: Boolean(requestState),
      isLocal: typeof requestState === 'string' && this.#parts.live.held.has(requestState),
      resume: () => this.#resume(requestState, method),
    };
  }

  override checkCanAsk(): void {
    if (this.asking.replays) return;
    if (this.exchange.mount.buffersReplies) {
      throw new UsageError(
        'This endpoint has streams: false, so it cannot hold a call while its client answers. ' +
          'To ask here, set replay: true on the tool or on the server.',
      );
    }
    // On stdio this opens nothing, and gives the reason if the client can no longer answer.
    const refusal = this.exchange.channel && this.exchange.openStream();
    if (refusal) throw refusal;
  }

  override ask(questions: ReadonlyMap<string, PendingQuestion>): void {
    const answered = this.#stream;
    this.#stream = new RetryStream(this.#parts.live, this, answered?.binding ?? pausedBindingOf(this));
    const reply = this.#stamper.inputRequired(questions, this.#stream.key);
    if (answered) return answered.end({ json: reply.json, key: REPLY }, REPEAT_MS);
    this.exchange.mount.setAside?.(this);
    keepAddress(this.exchange);
    this.exchange.reply(encodeResult(this.request.id, reply.json));
    this.replied(reply);
  }

  override suspend(questions: ReadonlyMap<string, OpenQuestion>): Stamped {
    return this.#stamper.inputRequired(questions, sealState(this.#parts, this));
  }

  override interrupt(reason: string): void {
    if (!this.#stream || this.#stream.isJoined) return super.interrupt(reason);
    const ending = interruption(this, 'the server could not wait for the answer');
    this.abort('interrupted', ending, new DOMException(reason, 'AbortError'));
  }

  /** Once the call has paused, its first request has had its reply, and only a retry can leave. */
  override leave(): void {
    if (!this.#stream) this.cancel();
  }

  protected override deliver(ending: Ending): void {
    const { exchange, request } = this;
    if (this.#stream) return this.#deliverToRetry(this.#stream, ending);
    if (ending === undefined) return exchange.reply(undefined);
    if (ending instanceof Streaming) return ending.open();
    if (ending instanceof McpError) return this.#deliverError(ending);
    const json = this.#stamp(ending);
    if (!this.#round || !this.frame) return exchange.reply(encodeResult(request.id, json));
    void this.#round.finish(json).then(() => exchange.reply(encodeResult(request.id, json)));
  }

  protected override send(json: string, mergeKey?: string): boolean {
    return (this.#stream ?? this.exchange).send(json, mergeKey);
  }

  async #resume(state: unknown, method: Method): Promise<MethodResult | undefined> {
    const answers = readAnswers(this.request.params);
    if (state == null) return void (this.asking.offered = answers);
    if (typeof state !== 'string') throw refused('is not a string');
    if (isPausedState(state)) {
      const checking = method.authorize?.(new Frame(this));
      if (isPromise(checking)) await checking;
      return this.hasEnded ? undefined : joinPausedCall(this.#parts, this, state, answers);
    }
    this.#round = new ReplayedRound(this.#parts, this, state);
    await method.authorize?.(new Frame(this));
    return this.#round.begin(answers);
  }

  #deliverError(error: McpError): void {
    const kind = refusalKindOf(error, this.request) ?? REFUSALS.get(error.code);
    const json = encodeError(this.request.id, error);
    const fail = (): void => void this.exchange.fail(json, error, kind);
    // A refusal, as for a missing scope, leaves the round open for its request to be sent again.
    if (this.#round && this.frame && !kind) void this.#round.fail(error).then(fail);
    else fail();
  }

  #deliverToRetry(stream: RetryStream, ending: Ending): void {
    // A handler that has finished without its answer keeps its result until the client brings one.
    const keepMs = stream.isJoined || this.abortReason ? REPEAT_MS : this.asking.pause.limitMs;
    if (ending === undefined) return stream.end(undefined, keepMs);
    const last =
      ending instanceof McpError ? failureEvent(ending) : { json: this.#stamp(ending), key: REPLY };
    stream.end({ ...last, outcome: this.outcome ?? outcomeOfEnding(this.frame!, ending) }, keepMs);
  }

  #stamp(result: MethodResult): string {
    if (result instanceof Stamped) return result.json;
    if (!(result instanceof Cacheable))
      return this.#stamper.complete(result as JsonObject, this.method?.isCacheable ? UNCACHED : undefined);
    // A result that depends on an answer must not be cached.
    const { ttlMs, scope } = this.#stream || this.#bringsAnswers ? UNCACHED : result.hints;
    return this.#stamper.complete(result.result, { ttlMs, scope: this.isPrivate ? 'private' : scope });
  }
}
