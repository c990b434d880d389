import type { Question } from './asking/questions.js';
import type { Replay, StepWork } from './asking/replay.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { followSignals } from '../support/follow-signals.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import type { Place } from './context.js';
import { guardListeners } from './guarded-signal.js';
import { Frame, type NestedCall } from './frame.js';

/** A part of a round with a request and a Context of its own, such as an included server sees. */
export class InnerFrame extends Frame {
  protected readonly outer: Frame;

  constructor(outer: Frame, request: RpcRequest, place: Place) {
    super(outer.call, outer.services, place);
    this.outer = outer;
    this.request = request;
  }

  override get root(): Frame {
    return this.outer.root;
  }

  override get nestedCalls(): readonly NestedCall[] {
    return this.outer.nestedCalls;
  }

  override get isDirect(): boolean {
    return this.outer.isDirect;
  }

  override get signal(): AbortSignal {
    return this.outer.signal;
  }

  override get replay(): Replay {
    return this.outer.replay;
  }

  override get isSuspended(): boolean {
    return this.outer.isSuspended;
  }

  override run<T>(work: (frame: this) => MaybePromise<T>): MaybePromise<T> {
    return this.outer.run(() => work(this));
  }

  override ask<T>(makeQuestion: () => Question<T>, place: Place): Promise<T> {
    return this.outer.ask(makeQuestion, place);
  }

  override step(key: string, work: StepWork<unknown>, place: Place, mayAsk?: boolean): Promise<unknown> {
    return this.outer.step(key, work, place, mayAsk);
  }
}

/** The round of a tool that another has called. It is a branch of its caller's round, with keys of its own. */
export class NestedFrame extends InnerFrame {
  readonly #calls: readonly NestedCall[];
  readonly #callerBranch: object | undefined;
  readonly #controller = new AbortController();
  readonly #abandon: () => void;
  #signal: AbortSignal | undefined;
  #hasRefused = false;

  constructor(outer: Frame, from: Place, key: string, call: NestedCall, args: unknown) {
    const { id, meta } = outer.request;
    const params = { name: call.name, arguments: args };
    let abandon!: () => void;
    const abandoned = new Promise<void>((resolve) => (abandon = resolve));
    const { readDepth } = from;
    const place = { ...outer.services.place, branch: {}, keyPrefix: `${key}/`, readDepth, abandoned };
    super(outer, { kind: 'request', id, method: 'tools/call', params, meta }, place);
    this.#calls = [...outer.nestedCalls, call];
    this.#callerBranch = from.branch;
    this.#abandon = abandon;
    void from.abandoned?.then(abandon);
  }

  override get root(): Frame {
    return this;
  }

  override get nestedCalls(): readonly NestedCall[] {
    return this.#calls;
  }

  override get isDirect(): boolean {
    return false;
  }

  override get signal(): AbortSignal {
    this.#signal ??= guardListeners(
      followSignals(this.outer.signal, this.#controller.signal),
      this.call.exchange,
    );
    return this.#signal;
  }

  /** Stops this tool, and not its caller. */
  abort(reason: Error): void {
    this.#controller.abort(reason);
    this.#abandon();
  }

  override run<T>(work: (frame: this) => MaybePromise<T>): Promise<T> {
    return this.replay.runBranch(this.place.branch!, this.#callerBranch, () => work(this));
  }

  override async ask<T>(makeQuestion: () => Question<T>, place: Place): Promise<T> {
    if (this.#controller.signal.aborted) return this.#refuse();
    return super.ask(makeQuestion, place);
  }

  override async step(
    key: string,
    work: StepWork<unknown>,
    place: Place,
    mayAsk?: boolean,
  ): Promise<unknown> {
    if (this.#controller.signal.aborted) return this.#refuse();
    return super.step(key, work, place, mayAsk);
  }

  /** Throws only once, since a loop that retries on every throw stops only at a promise that never settles. */
  async #refuse(): Promise<never> {
    if (this.#hasRefused) return new Promise(() => {});
    this.#hasRefused = true;
    throw this.#controller.signal.reason;
  }
}
