import { ErrorCode, McpError } from '../../protocol/errors.js';
import { digest } from '../../support/digest.js';
import { copyJson } from '../../support/json.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import { startTimer } from '../../support/timers.js';
import type { Call } from '../call.js';
import type { Frame } from '../frame.js';
import type { StoredCaller } from '../stored-caller.js';
import { QuestionWithdrawn } from '../unawaited.js';
import type { Asker, Asking } from './asking.js';
import type { Reply } from './journal.js';
import { readReply, withProblem, type OpenQuestion, type Question } from './questions.js';
import { decodeStepValue, encodeStepValue, type StepWork } from './step-value.js';

const DEFAULT_PAUSE_MS = 10 * 60 * 1000;
/** How long a question waits for the resolvers, steps and nested calls beside it, which may ask too. */
const GATHER_MS = 200;

/** A question for whose answer a handler waits. Only the first of `answer` and `fail` counts. */
export interface PendingQuestion extends OpenQuestion {
  readonly frame: Frame;
  answer(reply: Reply): void;
  fail(error: Error): void;
}

/** Holds a handler at its questions, and puts those that were asked together to the client together. */
export class Pause implements Asker {
  readonly questions = new Map<string, PendingQuestion>();
  /** How long the questions that were last sent may wait. */
  limitMs = 0;
  readonly #call: Call;
  readonly #asking: Asking;
  /** The resolvers, nested calls and steps that are running. */
  #branches: Set<Pick<Frame, 'openQuestions'>> | undefined;
  #hasNews = false;
  #isScheduled = false;
  #rounds = 0;
  #gathering: NodeJS.Timeout | undefined;
  #expiry: NodeJS.Timeout | undefined;

  constructor(call: Call, asking: Asking) {
    this.#call = call;
    this.#asking = asking;
  }

  get isWaiting(): boolean {
    return this.questions.size > 0;
  }

  async ask<T>(question: Question<T>, frame: Frame): Promise<T> {
    const key = this.#asking.keys.ofQuestion(question, frame);
    const offer = this.#asking.takeOffer(key, question);
    let reply = offer ? { result: offer } : await this.wait(key, question, frame);
    for (;;) {
      if (this.#asking.keepsJournal)
        this.#asking.journal.answers.set(key, { reply: copyJson(reply), digest: digest(question.request) });
      const checked = await readReply(question, reply);
      if (checked.problem === undefined) return checked.value;
      reply = await this.wait(key, withProblem(question, checked.problem), frame);
    }
  }

  async step(name: string, work: StepWork, frame: Frame): Promise<unknown> {
    const { keys } = this.#asking;
    const key = keys.ofStep(name, frame);
    let value: unknown;
    try {
      value = await this.#run({ openQuestions: 0 }, () =>
        work({ idempotencyKey: digest([this.#call.id, key]) }),
      );
    } catch (error) {
      keys.releaseStep(key);
      throw error;
    }
    try {
      return this.#record(key, encodeStepValue(key, value));
    } catch (error) {
      if (this.#asking.keepsJournal) throw error;
      // Nothing stores the value, so what JSON cannot hold is given as it is.
      return value;
    }
  }

  async nest(callDigest: string, work: (key: string) => Promise<unknown>, frame: Frame): Promise<unknown> {
    const key = this.#asking.keys.ofCall(callDigest, frame);
    return this.#record(frame.keyPrefix + key, JSON.stringify(await work(key)));
  }

  runBranch<T>(frame: Frame, work: () => MaybePromise<T>): Promise<T> {
    return this.#run(frame, work);
  }

  /** Gives the client's reply. Rejects if the call ends first. */
  wait(key: string, { request, elicitationId }: OpenQuestion, frame: Frame): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.#call.hasEnded) return reject(this.#reasonOfEnd());
      const question: PendingQuestion = {
        request,
        elicitationId,
        frame,
        answer: (reply) => {
          if (this.#close(key, question)) resolve(reply);
        },
        fail: (error) => {
          if (this.#close(key, question)) reject(error);
        },
      };
      this.questions.set(key, question);
      countQuestions(frame, 1);
      this.#hasNews = true;
      this.#schedule();
    });
  }

  /** Makes this the call's caller. Throws unless they may use each item that waits for an answer. */
  admit(caller: StoredCaller): void {
    for (const question of this.questions.values()) {
      for (let frame: Frame | undefined = question.frame; frame; frame = frame.parent)
        (frame.entry ?? frame.tool)?.checkAccess(caller);
    }
    this.#call.caller = caller;
  }

  /** The client has come back without the answers to the questions that are still open. */
  askAgain(): void {
    this.#stopClock();
    this.#hasNews = this.isWaiting;
    this.#schedule();
  }

  /** Rejects the open questions, by default because the call has ended. */
  failAll(reason: Error = this.#reasonOfEnd()): void {
    for (const question of this.questions.values()) question.fail(reason);
  }

  #reasonOfEnd(): Error {
    return (
      this.#call.abortReason ?? new QuestionWithdrawn('The call ended before this question was answered.')
    );
  }

  #record(key: string, json: string): unknown {
    if (this.#asking.keepsJournal) this.#asking.journal.steps.set(key, json);
    return decodeStepValue(json);
  }

  async #run<T>(branch: Pick<Frame, 'openQuestions'>, work: () => MaybePromise<T>): Promise<T> {
    const branches = (this.#branches ??= new Set()).add(branch);
    try {
      return await work();
    } finally {
      branches.delete(branch);
      this.#schedule();
    }
  }

  #close(key: string, question: PendingQuestion): boolean {
    if (this.questions.get(key) !== question) return false;
    this.questions.delete(key);
    countQuestions(question.frame, -1);
    if (this.isWaiting) this.#expiry?.refresh();
    else this.#stopClock();
    return true;
  }

  /** Sends a turn later, by when the code beside a question has asked all that it can ask without waiting. */
  #schedule(): void {
    if (!this.#hasNews || this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      const mayAskMore = [...(this.#branches ?? [])].some(({ openQuestions }) => openQuestions === 0);
      if (mayAskMore) this.#gathering ??= setTimeout(() => this.#send(), GATHER_MS);
      else this.#send();
    });
  }

  #send(): void {
    const call = this.#call;
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    if (!this.#hasNews || !this.isWaiting || !call.canAskNow) return;
    this.#hasNews = false;
    if (!this.#expiry) {
      if (++this.#rounds > call.services.maxRounds) return this.#giveUp();
      this.#startClock();
    }
    try {
      call.ask(this.questions);
    } catch (error) {
      this.failAll(error as Error);
    }
  }

  #startClock(): void {
    const { replays } = this.#asking;
    const [first] = this.questions.values();
    const limitMs = replays ? this.#call.services.requestStateTtlMs : pauseMsOf(first!.frame);
    this.limitMs = limitMs;
    this.#expiry = startTimer(limitMs, () => {
      const message =
        `The client did not answer within ${limitMs} ms (${replays ? 'requestStateTtlMs' : 'pauseMs'}). ` +
        'The call may have done part of its work, so check its effects before you call again.';
      const error = new McpError(ErrorCode.InternalError, message);
      this.#call.abort('timeout', error, new DOMException(message, 'TimeoutError'));
    }).unref();
  }

  #stopClock(): void {
    clearTimeout(this.#expiry);
    this.#expiry = undefined;
  }

  #giveUp(): void {
    const message =
      `The call was still asking after ${this.#call.services.maxRounds} rounds (maxRounds). ` +
      'Either the handler asks in a loop, or the answers never fit the schema.';
    const error = new McpError(ErrorCode.InternalError, message);
    this.#call.abort('internal_error', error, new DOMException(message, 'AbortError'));
  }
}

/** `timeoutMs` does not count the time in which a tool, or one that it has called, waits for an answer. */
function countQuestions(asker: Frame, change: 1 | -1): void {
  for (let frame: Frame | undefined = asker; frame; frame = frame.parent) {
    frame.openQuestions += change;
    if (frame.openQuestions > 0) frame.deadline?.stop();
    else frame.deadline?.run();
  }
}

/** That of the innermost item that has one, or else the default of the outermost item's server. */
function pauseMsOf({ entry, tool, parent, owner }: Frame): number {
  const served = entry ?? tool;
  if (served?.item.pauseMs !== undefined) return served.item.pauseMs;
  return parent ? pauseMsOf(parent) : ((served?.namespace ?? owner).pauseMs ?? DEFAULT_PAUSE_MS);
}
