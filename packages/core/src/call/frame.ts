import type { Question } from './asking/questions.js';
import { Replay, type StepWork } from './asking/replay.js';
import { requireCapabilities } from '../protocol/capabilities.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { ErrorCode, McpError, UsageError } from '../protocol/errors.js';
import type { CallToolResult, ListedTool } from '../protocol/types.js';
import { isPromise, type MaybePromise } from '../support/maybe-promise.js';
import type { Call, Peer } from './call.js';
import { HandlerContext, type Place, type FrameServices } from './context.js';
import { Dependencies, type Resolution } from './dependencies.js';
import type { Context, Resolver, ResourceBlock } from './types.js';

/** A call made with `ctx.callTool`. The digest is of its name and arguments. */
export interface NestedCall {
  readonly name: string;
  readonly digest: string;
}

const NO_CALLS: readonly NestedCall[] = [];
const NOTHING = Object.freeze({});
const METHODS_THAT_ASK = new Set(['tools/call', 'resources/read', 'prompts/get']);
/** More than any loop over real items makes, so only a loop without an end gets here. */
const MAX_LATE_ATTEMPTS = 100_000;

/** What a round needs from its server. */
export interface Services {
  /** Where the mounted server's own middleware and handlers run. */
  readonly place: Place;
  readResource(uri: string, frame: Frame, place: Place): Promise<ResourceBlock[]>;
  listTools(frame: Frame): Promise<ListedTool[]>;
  callTool(name: string, args: unknown, frame: Frame, place: Place): Promise<CallToolResult>;
  /** Never rejects. */
  completeElicitation(elicitationId: string): Promise<void>;
}

/** One run of a call's middleware and handler. What only asking needs is made on first use. */
export class Frame<Client extends Peer = Peer> implements FrameServices {
  readonly call: Call<Client>;
  readonly services: Services;
  readonly place: Place;
  readonly context: Context;
  /** The request as middleware and the handler see it. An extension may point it at another tool. */
  request: RpcRequest;
  /** The tool that the request calls, once it has been found. */
  tool: FrameServices['tool'];
  /** The caller's view of the catalog, once it is known. Read it with `catalog.viewOf`. */
  view: object | undefined;
  /** The validated arguments, once there are any. */
  args: unknown = NOTHING;
  deps: unknown = NOTHING;
  #replay: Replay | undefined;
  #dependencies: Dependencies | undefined;
  #lateAttempts = 0;

  constructor(call: Call<Client>, services: Services, place: Place = services.place) {
    this.call = call;
    this.services = services;
    this.place = place;
    this.request = call.request;
    this.context = new HandlerContext(this, place);
  }

  /** The round that the mounted server's middleware runs in. An included server has its own inside that. */
  get root(): Frame {
    return this;
  }

  /** The tool calls made with `ctx.callTool` that lead to this round, outermost first. */
  get nestedCalls(): readonly NestedCall[] {
    return NO_CALLS;
  }

  /** Whether the client named this tool itself, and so may have mirrored its arguments into headers. */
  get isDirect(): boolean {
    return this.request === this.call.request;
  }

  /** What `ctx.callTool` gives is the same in every era. */
  get needsObjectOutput(): boolean {
    return this.call.peer.needsObjectOutput && this.nestedCalls.length === 0;
  }

  get signal(): AbortSignal {
    return this.call.signal;
  }

  get replay(): Replay {
    return (this.#replay ??= new Replay(this.call.journal, this.call.stepStore));
  }

  get isSuspended(): boolean {
    return this.#replay?.isSuspended === true;
  }

  /** Runs `work`. If it asked something, its outcome is discarded and a suspension is thrown. */
  run<T>(work: (frame: this) => MaybePromise<T>): MaybePromise<T> {
    let outcome: MaybePromise<T>;
    try {
      outcome = work(this);
    } catch (error) {
      return this.#threw(error);
    }
    if (!isPromise(outcome)) return this.#returned(outcome);
    return outcome.then(
      (value) => this.#returned(value),
      (error: unknown) => this.#threw(error),
    );
  }

  /** Notes in the journal that the questions of this suspended round go out. */
  commit(maxRounds: number): void {
    this.replay.commit(maxRounds);
  }

  async ask<T>(makeQuestion: () => Question<T>, place: Place): Promise<T> {
    const { outcome, request, peer } = this.call;
    if (!this.#mayGoOn()) return this.#abandon();
    if (!METHODS_THAT_ASK.has(request.method)) {
      throw new UsageError(`${request.method} cannot ask the client. Ask in a tool, a resource or a prompt.`);
    }
    if (outcome && !this.isSuspended) {
      throw new UsageError('A question was asked after the reply. Await it before the handler returns.');
    }
    const question = makeQuestion();
    requireCapabilities(question.needs, peer.capabilities);
    return this.replay.ask(question, place);
  }

  async step(key: string, work: StepWork<unknown>, place: Place, mayAsk = false): Promise<unknown> {
    return this.#mayGoOn() ? this.replay.step(key, work, place, mayAsk) : this.#abandon();
  }

  resolve(resolver: Resolver, place: Place = this.place): Promise<unknown> {
    const run = (resolution: Resolution): unknown => {
      const ctx = new HandlerContext(this, { ...place, resolution, branch: resolution });
      return this.replay.runBranch(resolution, place.branch, () => resolver(resolution.args, ctx));
    };
    this.#dependencies ??= new Dependencies();
    return this.replay.track(this.#dependencies.resolve(resolver, this.args, place, run), place);
  }

  readResource(uri: string, place: Place): Promise<ResourceBlock[]> {
    return this.services.readResource(uri, this, place);
  }

  listTools(): Promise<ListedTool[]> {
    return this.services.listTools(this);
  }

  callTool(name: string, args: unknown, place: Place): Promise<CallToolResult> {
    return this.services.callTool(name, args, this, place);
  }

  completeElicitation(elicitationId: string): Promise<void> {
    return this.services.completeElicitation(elicitationId);
  }

  /** False in a loop without an end. Throws once the call is aborted, unless the round is ending anyway. */
  #mayGoOn(): boolean {
    const { abortReason } = this.call;
    if ((this.isSuspended || abortReason) && ++this.#lateAttempts >= MAX_LATE_ATTEMPTS) return false;
    if (abortReason && !this.isSuspended) throw abortReason;
    return true;
  }

  /** A loop that retries on every throw stops only at a promise that never settles, so its call ends here. */
  #abandon(): Promise<never> {
    const { call } = this;
    const error = new McpError(
      ErrorCode.InternalError,
      'The handler keeps catching the end of its round and trying again. In that catch block, rethrow when isSuspension(error).',
    );
    if (!call.outcome) call.exchange.log.error({ err: error }, error.message);
    call.end(error);
    return new Promise(() => {});
  }

  #returned<T>(value: T): MaybePromise<T> {
    return this.isSuspended ? this.replay.close() : value;
  }

  #threw(error: unknown): Promise<never> {
    if (this.isSuspended) return this.replay.close();
    throw error;
  }
}
