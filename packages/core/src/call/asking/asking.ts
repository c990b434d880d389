import { requireCapabilities } from '../../protocol/capabilities.js';
import { ErrorCode, McpError, UsageError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/json.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import type { Call, Ending } from '../call.js';
import type { Frame } from '../frame.js';
import type { MethodResult } from '../method-result.js';
import { logIfUnawaited, type WatchedPromise } from '../unawaited.js';
import { Journal } from './journal.js';
import { Keys } from './keys.js';
import { Pause } from './pause.js';
import type { Question } from './questions.js';
import { Replay, type StepStore } from './replay.js';
import type { StepWork } from './steps.js';

/** One of the two ways in which a handler gets its answers: `Pause` or `Replay`. */
export interface Asker {
  ask<T>(question: Question<T>, frame: Frame): Promise<T>;
  step(name: string, work: StepWork, frame: Frame): Promise<unknown>;
  /** Gives a copy of a nested call's result. `work` is given the call's key. */
  nest(callDigest: string, work: (key: string) => Promise<unknown>, frame: Frame): Promise<unknown>;
  /** Runs a resolver or a nested call, which has this frame to itself. */
  runBranch<T>(frame: Frame, work: () => MaybePromise<T>): Promise<T>;
}

const METHODS_THAT_ASK = new Set(['tools/call', 'resources/read', 'prompts/get']);
/** More than any loop over real items makes, so only a loop without an end gets here. */
const MAX_LATE_ATTEMPTS = 100_000;
const CHANGING_QUESTION =
  'Most likely a question changes on each run, as one with a time or a random value does: make that value in ctx.step. ';

/** The questions and steps of one call. It checks each, and hands it to the call's pause or to its replay. */
export class Asking {
  /** Answers that came without a request state. A question takes the one that has its key. */
  offered: Readonly<Record<string, JsonObject>> | undefined;
  keys: Keys = new Keys();
  readonly #call: Call;
  /** Decided at the first question or step, unless `restore` has set it. */
  #replays: boolean | undefined;
  #journal: Journal | undefined;
  #steps: StepStore | undefined;
  #pause: Pause | undefined;
  #replay: Replay | undefined;
  /** By the outermost frame of each earlier round, whose code may still be running. */
  #earlier: WeakMap<Frame, Replay> | undefined;
  #asked: { member: string; promise: WatchedPromise<unknown> }[] = [];
  #lateAttempts = 0;

  constructor(call: Call) {
    this.#call = call;
  }

  /** The item that the client named decides for all that it calls, since its handler is the one that would run again. */
  get replays(): boolean {
    const { frame, services } = this.#call;
    const entry = frame?.entry ?? frame?.tool;
    return (this.#replays ??= entry?.item.replay ?? (entry?.namespace ?? services.owner).replay ?? false);
  }

  /** What a call that replays has done and been told. A call that pauses records only if it `keepsJournal`. */
  get journal(): Journal {
    return (this.#journal ??= new Journal(this.#call.id));
  }

  get keepsJournal(): boolean {
    const { frame, method } = this.#call;
    return frame !== undefined && method?.keepsJournal?.(frame) === true;
  }

  get pause(): Pause {
    return (this.#pause ??= new Pause(this.#call, this));
  }

  get replay(): Replay {
    return (this.#replay ??= new Replay(this, this.#steps));
  }

  get isSuspended(): boolean {
    return this.#replay?.isSuspended === true;
  }

  get isWaiting(): boolean {
    return this.#pause?.isWaiting === true;
  }

  /** Goes on with the call that wrote the journal, by replay or by pauses, whatever its item says. */
  restore(journal: Journal, steps: StepStore, replays = true): void {
    this.#call.id = journal.id;
    this.#journal = journal;
    this.#steps = steps;
    this.#replays = replays;
  }

  /** Has a call that pauses go on by replay, if its journal holds all that it has done. Says whether it has changed. */
  switchToReplay(): boolean {
    if (this.replays || !this.pause.isRecorded) return false;
    return (this.#replays = true);
  }

  /** `member` names the function of the Context, for the log. */
  ask<T>(member: string, frame: Frame, makeQuestion: () => Question<T>): Promise<T> {
    const promise = logIfUnawaited(member, this.#call, this.#ask(makeQuestion, frame), true);
    this.#asked.push({ member, promise });
    return promise;
  }

  async step(name: string, work: StepWork, frame: Frame): Promise<unknown> {
    if (!this.#mayGoOn(frame)) return this.#abandon(frame);
    this.#call.beforeStep(frame);
    return this.#askerOf(frame).step(name, work, frame);
  }

  async nest(callDigest: string, work: (key: string) => Promise<unknown>, frame: Frame): Promise<unknown> {
    return this.#mayGoOn(frame) ? this.#askerOf(frame).nest(callDigest, work, frame) : this.#abandon(frame);
  }

  runBranch<T>(frame: Frame, work: () => MaybePromise<T>): Promise<T> {
    return this.#askerOf(frame).runBranch(frame, work);
  }

  /** Has a round that ends wait for this work. */
  track<T>(work: Promise<T>, frame: Frame): Promise<T> {
    return this.replays ? this.#replayOf(frame).track(work, frame) : work;
  }

  /** The answer to this question that came without a request state, if any. Each is given once. */
  takeOffer(key: string, { needsState }: Question<unknown>): JsonObject | undefined {
    if (!this.offered || needsState || !Object.hasOwn(this.offered, key)) return undefined;
    const { [key]: answer, ...rest } = this.offered;
    this.offered = rest;
    return answer;
  }

  /** Notes that the handler has returned a value in a round that has asked. */
  noteReturn(): void {
    if (!this.replay.hasThrown || !this.#asked.some(({ promise }) => promise.isAwaited)) this.#logUnawaited();
  }

  /** Whether the call may go to its client for this many times. If not, it has been aborted. */
  allowsRound(round: number): boolean {
    const { maxRounds } = this.#call.services;
    if (round <= maxRounds) return true;
    const message =
      `The call was still asking after ${maxRounds} rounds (maxRounds). ` +
      (this.replays ? CHANGING_QUESTION : '') +
      'The handler may ask in a loop, or the answers may never fit the schema.';
    const error = new McpError(ErrorCode.InternalError, message);
    this.#call.abort('internal_error', error, new DOMException(message, 'AbortError'));
    return false;
  }

  /** Ends a suspended round. Gives the reply that carries its questions, or `undefined` once their answers are in. */
  async endRound(): Promise<MethodResult | undefined> {
    const call = this.#call;
    const { replay, journal } = this;
    await replay.close();
    if (replay.wasStopped) call.end(undefined);
    if (call.hasEnded) return undefined;
    call.frame!.deadline?.clear();
    replay.commit();
    if (!this.allowsRound(journal.rounds)) return undefined;
    journal.checkSize();
    const reply = call.suspend(replay.questions);
    if (reply) return reply;

    const waits = [...replay.questions].map(async ([key, question]) =>
      journal.answer(key, await this.pause.wait(key, question, call.frame!)),
    );
    await Promise.all(waits);
    (this.#earlier ??= new WeakMap()).set(call.frame!, replay);
    this.#replay = undefined;
    this.keys = new Keys();
    this.#asked = [];
    return undefined;
  }

  /** The call has ended, so the questions that are still open reject. */
  end(ending: Ending): void {
    if (!this.isWaiting) return;
    const hasFailed = this.#call.abortReason || ending instanceof McpError || (ending as JsonObject).isError;
    if (!hasFailed) this.#logUnawaited();
    this.pause.failAll();
  }

  #replayOf(frame: Frame): Replay {
    return this.#earlier?.get(frame.lineage().at(-1)!) ?? this.replay;
  }

  #askerOf(frame: Frame): Asker {
    return this.replays ? this.#replayOf(frame) : this.pause;
  }

  #logUnawaited(): void {
    const asked = this.#asked.find(({ promise }) => !promise.isAwaited) ?? this.#asked.at(-1);
    this.#asked = [];
    if (!asked) return;
    const message = `A ${asked.member} was not awaited, so its handler ran on without the answer. Await it.`;
    this.#call.exchange.log.error({ target: this.#call.request.params.name }, message);
  }

  #ask<T>(makeQuestion: () => Question<T>, frame: Frame): Promise<T> {
    const call = this.#call;
    const { method } = call.request;
    try {
      if (!this.#mayGoOn(frame)) return this.#abandon(frame);
      if (!METHODS_THAT_ASK.has(method))
        throw new UsageError(`${method} cannot ask the client. Ask in a tool, a resource or a prompt.`);
      if (call.hasEnded && !this.isSuspended)
        throw new UsageError('A question was asked after the reply. Await it before the handler returns.');
      const question = makeQuestion();
      requireCapabilities(question.needs, call.peer.capabilities);
      call.checkCanAsk();
      return this.#askerOf(frame).ask(question, frame);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** False in a loop without an end. Throws once the frame is aborted, unless the round is ending anyway. */
  #mayGoOn({ abortReason }: Frame): boolean {
    if ((this.isSuspended || abortReason) && ++this.#lateAttempts >= MAX_LATE_ATTEMPTS) return false;
    if (abortReason && !this.isSuspended) throw abortReason;
    return true;
  }

  /** A loop that retries on every throw stops only at a promise that never settles. */
  #abandon({ abortReason }: Frame): Promise<never> {
    const call = this.#call;
    if (this.#replay?.wasStopped) call.end(undefined);
    else if (!abortReason && !call.hasEnded) {
      const error = new McpError(
        ErrorCode.InternalError,
        'The handler keeps catching the end of its round and trying again. In that catch block, rethrow when isSuspension(error).',
      );
      call.exchange.log.error({ err: error }, error.message);
      call.end(error, 'internal_error');
    }
    return new Promise(() => {});
  }
}
