import { holderKey, timeLeft, type Auth } from '../protocol/auth.js';
import { budget, type Charge } from '../protocol/budget.js';
import { isRequestId, type RpcRequest } from '../protocol/envelope.js';
import { ErrorCode, McpError } from '../protocol/errors.js';
import { encodeProgress } from '../protocol/progress.js';
import type { Sender } from '../schema/types.js';
import { randomId } from '../support/digest.js';
import { sizeOf } from '../support/size-of.js';
import { Asking } from './asking/asking.js';
import type { PendingQuestion } from './asking/pause.js';
import type { OpenQuestion } from './asking/questions.js';
import type { Exchange, Holder, OpenCall } from './exchange.js';
import type { Frame, Services } from './frame.js';
import { guardListeners } from './guarded-signal.js';
import type { MethodResult } from './method-result.js';
import type { Method } from './method.js';
import type { Peer } from './peer.js';
import type { StoredCaller } from './stored-caller.js';
import type { CallOutcome } from './types.js';

/** What places a span in its trace. */
export interface SpanId {
  readonly traceId: string;
  readonly spanId: string;
  readonly traceFlags: number;
}

/** What a call ends with. `undefined` means that it was cancelled, and gets no reply. */
export type Ending = MethodResult | McpError | undefined;

/** What a waiting call holds beside what its exchange was charged: its frames, promises and timers. */
const CALL_BYTES = 8 * 1024;

/**
 * One request, from its arrival until its handler's outcome has been sent. This class has no client.
 * Each era, and a task's run, extends it with the way back to one.
 */
export class Call<Client extends Peer = Peer> implements Holder, OpenCall, Sender {
  readonly request: RpcRequest;
  readonly exchange: Exchange;
  readonly services: Services;
  /** The client and the caller are those of the request that last answered a question. */
  peer: Client;
  caller: StoredCaller;
  startedAt: number = Date.now();
  /** Set if the call is traced. */
  span: SpanId | undefined;
  /** The outermost frame and the method, once the call runs. A retry that only joins another call has neither. */
  frame: Frame | undefined;
  method: Method<never> | undefined;
  /** How it has ended, where its ending does not show that. A retry takes this from the call that it has joined. */
  outcome: CallOutcome | undefined;
  /** Set if it has ended before its handler. */
  abortReason: Error | undefined;

  #id: string | undefined;
  #asking: Asking | undefined;
  #hasEnded = false;
  #isRunning = false;
  #isPrivate = false;
  #progress = -Infinity;
  #controller: AbortController | undefined;
  #overrun: Charge | undefined;
  #growth: Charge | undefined;
  #growthBytes = 0;
  #onReply: ((reply: Ending) => void)[] | undefined;
  #onEnd: (() => void)[] | undefined;

  constructor(request: RpcRequest, peer: Client, exchange: Exchange, services: Services) {
    this.request = request;
    this.peer = peer;
    this.exchange = this.caller = exchange;
    this.services = services;
  }

  /** Names the call through all its rounds and workers. */
  get id(): string {
    return (this.#id ??= randomId());
  }

  set id(id: string) {
    this.#id = id;
  }

  get auth(): Auth | null {
    return this.caller.auth;
  }

  get mount(): Exchange['mount'] {
    return this.exchange.mount;
  }

  /** Its questions and steps. A plain call never makes this. */
  get asking(): Asking {
    return (this.#asking ??= new Asking(this));
  }

  /** Whether a question has ended the current round, so that the handler's outcome is discarded. */
  get isSuspended(): boolean {
    return this.#asking?.isSuspended === true;
  }

  /** Whether it is being replayed, after a round that ended with questions. */
  get hasEarlierRounds(): boolean {
    return this.#asking !== undefined && this.#asking.journal.rounds > 0;
  }

  get isWaitingForClient(): boolean {
    return this.#asking?.isWaiting === true;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Whether its result may depend on who is calling, so that no shared cache may keep it. */
  get isPrivate(): boolean {
    return this.#isPrivate;
  }

  /** Whether it runs with no client waiting for its reply. */
  get isInBackground(): boolean {
    return false;
  }

  /** For how long after its end the client may still come for its result. */
  get resultTtlMs(): number {
    return 0;
  }

  /** Whether a question that is asked now could be put to the client. */
  get canAskNow(): boolean {
    return true;
  }

  /** What it pays into the budget once its exchange no longer does. */
  get bytes(): number {
    return CALL_BYTES + (this.exchange.bytes ?? sizeOf(this.request.params));
  }

  /** The same with what validation has added to its arguments. */
  get grownBytes(): number {
    return this.bytes + this.#growthBytes;
  }

  get signal(): AbortSignal {
    if (!this.#controller) guardListeners((this.#controller = new AbortController()).signal, this.exchange);
    if (this.abortReason) this.#controller.abort(this.abortReason);
    return this.#controller.signal;
  }

  get abortOutcome(): CallOutcome | undefined {
    return this.abortReason && this.outcome;
  }

  /** Notes that the app's code has been given something that depends on who is calling. */
  markPrivate(): this {
    this.#isPrivate = true;
    return this;
  }

  /** Notes whether the app's code is running for it. That can go on after an abort. */
  setRunning(isRunning: boolean): void {
    this.#isRunning = isRunning;
    if (!isRunning) this.#overrun?.release();
  }

  /** Each round and each nested call validates anew, so the call pays for the largest, until it ends. */
  payForGrowth(bytes: number): void {
    if (this.#hasEnded || bytes <= this.#growthBytes) return;
    const owner = holderKey(this.auth);
    if (!this.isInBackground) budget.admit(owner, bytes - this.#growthBytes);
    (this.#growth ??= budget.charge(owner, 0)).resize((this.#growthBytes = bytes));
  }

  /** Listens for the reply to its own request, which for a call that pauses may be a question. */
  onReply(listener: (reply: Ending) => void): void {
    (this.#onReply ??= []).push(listener);
  }

  onEnd(listener: () => void): void {
    (this.#onEnd ??= []).push(listener);
  }

  /** Ends the call. Throws if the ending cannot be sent, and then the call is still open. */
  end(ending: Ending, outcome?: CallOutcome): void {
    if (this.#hasEnded) return;
    this.outcome ??= outcome;
    this.deliver(ending);
    this.#hasEnded = true;
    this.#growth?.release();
    this.#asking?.end(ending);
    this.replied(ending);
    if (this.frame) {
      this.frame.deadline?.clear();
      this.method?.onEnd?.(this.frame, ending, this.outcome);
    }
    if (this.#onEnd) for (const listener of this.#onEnd) listener();
  }

  /** Ends the call before its handler has, and tells the handler to stop. */
  abort(outcome: CallOutcome, ending: Ending, reason: Error): void {
    if (this.#hasEnded) return;
    this.abortReason = reason;
    this.end(ending, outcome);
    this.#controller?.abort(reason);
    setImmediate(() => this.#chargeOverrun());
  }

  cancel(reason = 'The client cancelled the request.'): void {
    if (!this.#hasEnded) this.abort('cancelled', undefined, new DOMException(reason, 'AbortError'));
  }

  interrupt(reason: string): void {
    const error = new McpError(ErrorCode.InternalError, reason);
    this.abort('interrupted', error, new DOMException(reason, 'AbortError'));
  }

  leave(): void {
    this.cancel();
  }

  /** Sends a notification ahead of the reply. A caller whose credential has ended is owed only the reply. */
  notify(json: string, mergeKey?: string): boolean {
    return !this.#hasEnded && timeLeft(this.auth) > 0 && this.send(json, mergeKey);
  }

  reportProgress(progress: number, total?: number, message?: string): void {
    if (this.#hasEnded || !(progress > this.#progress && Number.isFinite(progress))) return;
    this.#progress = progress;
    this.sendProgress(progress, Number.isFinite(total) ? total : undefined, message?.toString());
  }

  /** The code under which this client gets an error. */
  errorCode(error: McpError): number {
    return error.code;
  }

  /** Throws if no question can reach this client. */
  checkCanAsk(): void {}

  /** Puts questions to the client while the handler waits. Some may have been given before. */
  ask(_questions: ReadonlyMap<string, PendingQuestion>): void {}

  /**
   * Under replay, gives the reply that carries a round's questions away and ends the call. Where it gives
   * `undefined`, the client is asked in place, and the next round follows here.
   */
  suspend(_questions: ReadonlyMap<string, OpenQuestion>): MethodResult | undefined {
    return undefined;
  }

  /** Told before each `ctx.step`. */
  beforeStep(_frame: Frame): void {}

  /** Sends the ending. Throws, and sends nothing, if it cannot be encoded. */
  protected deliver(_ending: Ending): void {}

  /** Sends any message ahead of the reply, as `Exchange.send` does. */
  protected send(json: string, mergeKey?: string): boolean {
    return this.exchange.send(json, mergeKey);
  }

  protected sendProgress(progress: number, total: number | undefined, message: string | undefined): void {
    // After a question, the request that waits for the reply may be a retry, with a token of its own.
    const { progressToken } = this.peer.meta ?? this.request.meta;
    if (isRequestId(progressToken))
      this.notify(encodeProgress(progressToken, progress, total, message), 'progress');
  }

  protected replied(reply: Ending): void {
    const listeners = this.#onReply;
    this.#onReply = undefined;
    if (listeners) for (const listener of listeners) listener(reply);
  }

  /** A handler that ignores its signal still holds the request, until it returns or can never resume. */
  #chargeOverrun(): void {
    if (!this.#isRunning) return;
    this.#overrun = budget.charge(holderKey(this.auth), this.grownBytes);
    this.#overrun.releaseWith(this);
  }
}
