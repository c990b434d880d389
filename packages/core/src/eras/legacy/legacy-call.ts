import type { PendingQuestion } from '../../call/asking/pause.js';
import { Call, type Ending } from '../../call/call.js';
import type { Exchange } from '../../call/exchange.js';
import { Cacheable } from '../../call/method-result.js';
import { keepAddress } from '../../call/origin.js';
import { encodeError, encodeResult, resultJson, Serialized, type Result } from '../../protocol/encode.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import { ErrorCode, McpError, ResourceNotFoundError } from '../../protocol/errors.js';
import { startTimer } from '../../support/timers.js';
import { refusalKindOf, type EraParts } from '../era.js';
import { revisionHas } from '../versions.js';
import { CallResponse, maxResponseMs } from './call-response.js';
import { translateContent } from './older-revisions.js';
import { SentQuestions } from './questions.js';
import { ResumableStream } from './resumable-stream.js';
import type { LegacySession } from './session.js';

/** A call of a session. Once its reply over HTTP has become an event stream, it survives the loss of that. */
export class LegacyCall extends Call<LegacySession> {
  readonly #parts: EraParts;
  /** Unset for a call that is answered as JSON, on a connection, or in a batch. */
  #stream: ResumableStream | undefined;
  /** Whether the call may still get such a stream. */
  #mayResume: boolean;
  #response: CallResponse | undefined;
  #questions: SentQuestions | undefined;

  constructor(request: RpcRequest, peer: LegacySession, exchange: Exchange, parts: EraParts) {
    super(request, peer, exchange, parts.services);
    this.#parts = parts;
    this.#mayResume = Boolean(exchange.streamLimits?.resumeMs);
  }

  override errorCode(error: McpError): number {
    return error instanceof ResourceNotFoundError ? ErrorCode.ResourceNotFound : error.code;
  }

  override checkCanAsk(): void {
    const refusal = this.#openStream();
    if (refusal) throw refusal;
  }

  override ask(questions: ReadonlyMap<string, PendingQuestion>): void {
    this.#questions ??= new SentQuestions(this, this.#stream, this.#parts);
    this.#questions.send(questions.values());
  }

  /** For a call that was not answered at once: ends its response after `maxStreamMs`. */
  limitResponse(): void {
    const limitMs = maxResponseMs(this.exchange, this.peer.facts);
    if (limitMs === Infinity || !(this.#mayResume || this.#stream)) return;
    const timer = startTimer(limitMs, () => {
      this.#openStream();
      this.#response?.endEarly();
    }).unref();
    this.onEnd(() => clearTimeout(timer));
  }

  beforeHeartbeat(): void {
    if (this.#mayResume && revisionHas(this.peer.protocolVersion, 'polling')) this.#openStream();
  }

  /** In these revisions a hang-up is no cancellation, so the call goes on for `resumeMs`. */
  override leave(): void {
    if (this.#response) return this.#response.leave();
    if (this.hasEnded || this.#stream) return;
    if (!this.#mayResume) return this.cancel('The client left, and cannot come back.');
    const stream = this.#startStream();
    stream.payForCall();
    stream.deserted(false);
  }

  protected override deliver(ending: Ending): void {
    const json = ending && this.#encode(ending);
    this.#questions?.withdraw();
    if (this.#stream) this.#stream.reply(json);
    // These clients take "not found" for the end of the session, so only a refusal gets a status.
    else if (ending instanceof McpError)
      this.exchange.fail(json!, ending, refusalKindOf(ending, this.request));
    else this.exchange.reply(json);
  }

  protected override send(json: string, mergeKey?: string): boolean {
    if (this.#mayResume) this.#openStream();
    return this.#stream?.send(json, mergeKey, mergeKey === 'progress') ?? this.exchange.send(json, mergeKey);
  }

  #encode(ending: NonNullable<Ending>): string {
    const { id } = this.request;
    if (ending instanceof McpError) return encodeError(id, ending, this.errorCode(ending));
    const result = (ending instanceof Cacheable ? ending.result : ending) as Result;
    const { protocolVersion } = this.peer;
    return encodeResult(
      id,
      resultJson(result instanceof Serialized ? result : translateContent(result, protocolVersion)),
    );
  }

  /** Prepares for messages ahead of the reply, or gives the reason why none can travel. */
  #openStream(): McpError | undefined {
    if (this.#stream) return undefined;
    const refusal = this.exchange.openStream();
    if (refusal) this.#mayResume = false;
    if (!this.#mayResume) return refusal;

    const { live } = this.#parts;
    this.#response = new CallResponse(this.exchange, this.peer.facts, this.#startStream().name);
    this.#response.join(live, live.tag);
    return undefined;
  }

  #startStream(): ResumableStream {
    this.#mayResume = false;
    keepAddress(this.exchange);
    return (this.#stream = new ResumableStream(this.#parts.live, this, this.peer.facts));
  }
}
