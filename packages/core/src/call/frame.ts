import type { CallerGroup } from '../protocol/audience.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { ToolError } from '../protocol/errors.js';
import type { Notice } from '../protocol/notice.js';
import type { CallToolResult, ListedTool } from '../protocol/types.js';
import { followSignals } from '../support/follow-signals.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import type { Call } from './call.js';
import { HandlerContext } from './context.js';
import type { Deadline } from './deadline.js';
import type { Resolution } from './dependencies.js';
import { guardListeners } from './guarded-signal.js';
import type { MethodResult } from './method-result.js';
import type { Peer } from './peer.js';
import type { StoredCaller } from './stored-caller.js';
import type { CalledTool, CallOutcome, Context, ResourceBlock } from './types.js';

/** The options of the same names, on an item or a server. */
export interface AskingOptions {
  readonly replay: boolean | undefined;
  readonly pauseMs: number | undefined;
}

/** The server that an item belongs to: the mounted one, or one that it includes. */
export interface Owner extends AskingOptions {
  /** What the mounted server puts before the names of its tools and prompts. */
  readonly prefix: string;
  readonly lifespanContext: unknown;
  /** Never rejects. */
  announce(notice: Notice, group?: CallerGroup): Promise<void>;
}

/** What a call needs to know of the catalog's entry that it serves. */
export interface ServedEntry {
  readonly item: AskingOptions;
  readonly namespace: Owner;
  /** Throws unless this caller can see the item and has its scopes. */
  checkAccess(caller: StoredCaller): void;
  describeTo(owner: Owner): CalledTool;
}

/** What a call needs from its server. */
export interface Services {
  /** The mounted server. */
  readonly owner: Owner;
  readonly maxRounds: number;
  readonly requestStateTtlMs: number;
  readResource(uri: string, from: Frame): Promise<ResourceBlock[]>;
  listTools(from: Frame): Promise<ListedTool[]>;
  callTool(name: string, args: unknown, from: Frame): Promise<CallToolResult>;
  /** Gives what the client gets in place of the result of `frame.tool`. Only an extension brings this. */
  readonly finishToolCall: ((result: MethodResult, frame: Frame) => MaybePromise<MethodResult>) | undefined;
  /** Never rejects. */
  completeElicitation(elicitationId: string): Promise<void>;
}

/** A call made with `ctx.callTool`. */
export interface NestedCall {
  readonly name: string;
  /** Of its name and arguments. */
  readonly digest: string;
  /** Tells it from the call's other nested calls, and is the same in every round. */
  readonly key: string;
  readonly startedAt: number;
  /** Stops this tool and those that it calls, and not its caller. */
  readonly controller: AbortController;
}

const NO_CALLS: readonly NestedCall[] = [];
const NOTHING = Object.freeze({});

/**
 * One level of a call, which has a Context of its own. A call begins with one frame. An included server, a resolver,
 * `ctx.readResource` and `ctx.callTool` each run in a frame below their caller's, which starts as a copy of that.
 */
export class Frame<Client extends Peer = Peer> {
  readonly call: Call<Client>;
  readonly parent: Frame | undefined;
  /** The frame of the client's request, or of the nested call, that this is part of. */
  readonly root: Frame;
  /** The nested calls that lead here, outermost first. */
  readonly nestedCalls: readonly NestedCall[];
  readonly context: Context = new HandlerContext(this);
  /** The request as middleware and the handler see it. An extension may point it at another tool. */
  request: RpcRequest;
  owner: Owner;
  /** The tool that the request calls, once it has been found. */
  tool: ServedEntry | undefined;
  /** The item that this frame serves, if its parent does not. */
  entry: ServedEntry | undefined;
  /** The validated arguments, once there are any. */
  args: unknown;
  deps: unknown;
  /** The resolver's run that this is part of, if any. */
  resolution: Resolution | undefined;
  /** Begins the keys of its steps and questions, so that those of a nested call cannot clash with its caller's. */
  keyPrefix: string;
  readDepth: number;

  /** These are set on a root alone. The view is the caller's, of the catalog: read it with `catalog.viewOf`. */
  view: object | undefined;
  deadline: Deadline | undefined;
  outcome: CallOutcome | undefined;
  resolutions: Resolution[] | undefined;

  /** How many questions of this frame, and of those below it, wait for an answer. */
  openQuestions = 0;
  #signal: AbortSignal | undefined;

  constructor(call: Call<Client>, parent?: Frame, nested?: NestedCall) {
    const copied = nested ? undefined : parent;
    this.call = call;
    this.parent = parent;
    this.root = copied?.root ?? this;
    this.nestedCalls = nested ? [...parent!.nestedCalls, nested] : (parent?.nestedCalls ?? NO_CALLS);
    this.request = parent?.request ?? call.request;
    this.owner = copied?.owner ?? call.services.owner;
    this.tool = copied?.tool;
    this.args = copied?.args ?? NOTHING;
    this.deps = copied?.deps ?? NOTHING;
    this.resolution = parent?.resolution;
    this.keyPrefix = nested ? `${nested.key}/` : (parent?.keyPrefix ?? '');
    this.readDepth = parent?.readDepth ?? 0;
  }

  get services(): Services {
    return this.call.services;
  }

  /** Whether the client named this tool itself, and so may have mirrored its arguments into headers. */
  get isDirect(): boolean {
    return this.root.request === this.call.request;
  }

  /** Whether this begins a client's call, and is neither a nested call nor a later round under replay. */
  get isNewCall(): boolean {
    return this.parent === undefined && !this.call.hasEarlierRounds;
  }

  /** What `ctx.callTool` gives is the same in every era. */
  get needsObjectOutput(): boolean {
    return this.call.peer.needsObjectOutput && this.nestedCalls.length === 0;
  }

  get signal(): AbortSignal {
    const nested = this.nestedCalls.at(-1);
    if (!nested) return this.call.signal;
    const { root } = this;
    return (root.#signal ??= guardListeners(
      followSignals(root.parent!.signal, nested.controller.signal),
      this.call.exchange,
    ));
  }

  /** Why this part of the call has been told to stop, if it has. */
  get abortReason(): Error | undefined {
    const stopped = this.nestedCalls.find(({ controller }) => controller.signal.aborted);
    return this.call.abortReason ?? (stopped?.controller.signal.reason as Error | undefined);
  }

  /**
   * Listens for the abort of `signal`, or throws its reason if that has come. It makes no signal for a client's own
   * call, where that would be a large part of a quick tool's cost. The function that it gives stops listening.
   */
  onAbort(listener: () => void): () => void {
    if (this.abortReason) throw this.abortReason;
    let active: typeof listener | undefined = listener;
    const tell = (): void => this.abortReason && active?.();
    if (this.nestedCalls.length > 0) this.signal.addEventListener('abort', tell);
    else this.call.onEnd(tell);
    return () => (active = undefined);
  }

  child(changes: Partial<Pick<Frame, 'request' | 'owner' | 'entry' | 'args' | 'readDepth'>> = {}): Frame {
    return Object.assign(new Frame(this.call, this), changes);
  }

  /** This frame and those that lead to it, innermost first. */
  lineage(): Frame[] {
    const frames: Frame[] = [this];
    for (let frame = this.parent; frame; frame = frame.parent) frames.push(frame);
    return frames;
  }

  /** Gives the error with which to turn a tool call away, and notes the outcome that `onCall` is to be told. */
  refuse(outcome: CallOutcome, message: string): ToolError {
    this.root.outcome = outcome;
    return new ToolError(message);
  }
}
