import { Journal } from './asking/journal.js';
import type { OpenQuestion, StepStore } from './asking/replay.js';
import { timeLeft, type Auth } from '../protocol/auth.js';
import { isRequestId, type RpcRequest } from '../protocol/envelope.js';
import { ErrorCode, McpError } from '../protocol/errors.js';
import type { Notice } from '../protocol/notice.js';
import { encodeProgress } from '../protocol/progress.js';
import type { ClientCapabilities, Implementation, LoggingLevel } from '../protocol/types.js';
import type { Mirror } from '../schema/mirrors.js';
import type { JsonObject } from '../support/json.js';
import type { Exchange, Holder, OpenCall } from './exchange.js';
import { guardListeners } from './guarded-signal.js';
import type { MethodResult } from './method-result.js';

/** The client behind a call, as its era knows it. */
export interface Peer {
  readonly protocolVersion: string;
  readonly clientInfo: Implementation | null;
  readonly capabilities: ClientCapabilities;
  /** The least severe log message that it wants, if it wants any. */
  readonly logLevel: LoggingLevel | undefined;
  /** Whether `structuredContent` has to be an object. */
  readonly needsObjectOutput: boolean;
  /** A client without a session cancels by hanging up, and names all that it can do in each request. */
  readonly hasSession: boolean;
  /** Where this client mirrors arguments into headers: throws unless they agree. */
  checkMirrors?(mirrors: readonly Mirror[], args: JsonObject, exchange: Exchange): void;
  /** Tells this client alone. Never rejects. */
  notify(notice: Notice, call: Call): Promise<void>;
}

/** What places a span in its trace. */
export interface SpanId {
  readonly traceId: string;
  readonly spanId: string;
  readonly traceFlags: number;
}

export type Outcome = 'ok' | 'tool_error' | 'input_required' | 'error' | 'cancelled';

/** What a call ends with. Nothing stands for a cancellation. */
export type Ending = MethodResult | McpError | undefined;

/** Where a call's questions and its ending go. For a client's request, that is its era. */
export interface Delivery {
  /** Whether the request goes on with a call that was accepted before. `resume` then checks that claim. */
  continues?(call: Call): boolean;
  /** Before the first round: takes up what earlier requests of the same call left. */
  resume?(call: Call): void;
  /** Gets a round's questions to the client. Gives the reply, or nothing once the answers are in. */
  ask(call: Call, questions: ReadonlyMap<string, OpenQuestion>): Promise<JsonObject | undefined>;
  /** Throws, and sends nothing, if the ending cannot be sent. */
  deliver(call: Call, ending: Ending): void;
  errorCode(error: McpError): number;
}

function outcomeOf(ending: Ending): Outcome {
  if (ending === undefined) return 'cancelled';
  if (ending instanceof McpError) return 'error';
  const { resultType, isError } = ending as JsonObject;
  if (resultType === 'input_required') return 'input_required';
  return isError === true ? 'tool_error' : 'ok';
}

/** One request, from its arrival to its reply, through any number of rounds. */
export class Call<Client extends Peer = Peer> implements Holder, OpenCall {
  readonly request: RpcRequest;
  readonly peer: Client;
  readonly exchange: Exchange;
  readonly delivery: Delivery;

  stepStore: StepStore | undefined;
  /** Set if the call is traced. */
  span: SpanId | undefined;
  /** The handler's promises that were rejected to end a round. */
  suspended: { readonly isAwaited: boolean }[] | undefined;

  #outcome: Outcome | undefined;
  #error: McpError | undefined;
  #hasLeft = false;
  #isPrivate = false;
  #withdrawQuestions: (() => void) | undefined;
  #journal: Journal | undefined;
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;
  #onEnd: (() => void)[] | undefined;
  #progress = -Infinity;

  constructor(request: RpcRequest, peer: Client, exchange: Exchange, delivery: Delivery) {
    this.request = request;
    this.peer = peer;
    this.exchange = exchange;
    this.delivery = delivery;
  }

  /** Set once, when the call ends. */
  get outcome(): Outcome | undefined {
    return this.#outcome;
  }

  /** The error that the call ended with. */
  get error(): McpError | undefined {
    return this.#error;
  }

  /** Whether it runs with no client waiting for its reply. */
  get isInBackground(): boolean {
    return false;
  }

  get hasLeft(): boolean {
    return this.#hasLeft;
  }

  /** Whether its result may depend on who is calling, so that no shared cache may keep it. */
  get isPrivate(): boolean {
    return this.#isPrivate;
  }

  get isWaitingForClient(): boolean {
    return this.#withdrawQuestions !== undefined;
  }

  get auth(): Auth | null {
    return this.exchange.auth;
  }

  get journal(): Journal {
    return (this.#journal ??= new Journal());
  }

  set journal(journal: Journal) {
    this.#journal = journal;
  }

  get signal(): AbortSignal {
    if (!this.#controller) guardListeners((this.#controller = new AbortController()).signal, this.exchange);
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  get abortReason(): Error | undefined {
    return this.#abortReason;
  }

  /** Notes that the app's code has been given something that depends on who is calling. */
  markPrivate(): this {
    this.#isPrivate = true;
    return this;
  }

  onEnd(listener: () => void): void {
    (this.#onEnd ??= []).push(listener);
  }

  /** Waits for the client's answers. If the call ends first, `withdraw` runs while its stream is still open. */
  async waitForClient<T>(answers: Promise<T>, withdraw: () => void): Promise<T> {
    this.#withdrawQuestions = withdraw;
    try {
      return await answers;
    } finally {
      this.#withdrawQuestions = undefined;
    }
  }

  /** The one way in which a call ends. Throws if the ending cannot be sent, and then the call is still open. */
  end(ending: Ending): void {
    if (this.#outcome) return;
    this.#withdrawQuestions?.();
    this.delivery.deliver(this, ending);
    this.#outcome = outcomeOf(ending);
    if (ending instanceof McpError) this.#error = ending;
    if (this.#onEnd) for (const listener of this.#onEnd) listener();
  }

  /** Ends the call before its handler has, and tells the handler to stop. */
  abort(ending: Ending, reason: Error): void {
    if (this.#outcome) return;
    this.end(ending);
    this.#abortReason = reason;
    this.#controller?.abort(reason);
  }

  cancel(reason = 'The client cancelled the request.'): void {
    if (!this.#outcome) this.abort(undefined, new DOMException(reason, 'AbortError'));
  }

  interrupt(reason: string): void {
    this.abort(new McpError(ErrorCode.InternalError, reason), new DOMException(reason, 'AbortError'));
  }

  leave(): void {
    this.#hasLeft = true;
    if (!this.peer.hasSession || this.isWaitingForClient) this.cancel();
  }

  /** Sends a notification ahead of the reply. A caller whose credential has ended is owed only the reply. */
  notify(json: string, mergeKey?: string): boolean {
    return !this.outcome && timeLeft(this.auth) > 0 && this.send(json, mergeKey);
  }

  /** Sends any message ahead of the reply, as `Exchange.send` does. */
  send(json: string, mergeKey?: string): boolean {
    return this.exchange.send(json, mergeKey);
  }

  reportProgress(progress: number, total?: number, message?: string): void {
    if (this.outcome || !(progress > this.#progress && Number.isFinite(progress))) return;
    this.#progress = progress;
    this.sendProgress(progress, Number.isFinite(total) ? total : undefined, message);
  }

  protected sendProgress(progress: number, total: number | undefined, message: string | undefined): void {
    const { progressToken } = this.request.meta;
    if (!isRequestId(progressToken)) return;
    this.notify(encodeProgress(progressToken, progress, total, message?.toString()), 'progress');
  }
}
