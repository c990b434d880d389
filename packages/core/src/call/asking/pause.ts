// Jest's fake timers replace the global one, and a test's question would then never be sent.
import { setImmediate } from 'node:timers';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { digest } from '../../support/digest.js';
import { copyJson } from '../../support/json.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import { startTimer } from '../../support/timers.js';
import type { Call } from '../call.js';
import type { Frame } from '../frame.js';
import type { StoredCaller } from '../stored-caller.js';
import { QuestionWithdrawn } from '../unawaited.js';
import type { Asker, Asking } from './asking.js';
import type { Journal, ClientResponse } from './journal.js';
import { readReply, withProblem, type OpenQuestion, type Question } from './questions.js';
import { currentStep, decodeStepValue, encodeStepValue, runAsStep, type StepWork } from './steps.js';

const DEFAULT_PAUSE_MS = 10 * 60 * 1000;
/** How long a question waits for the resolvers, steps and nested calls beside it, which may ask too. */
const GATHER_MS = 200;

/** A question for whose answer a handler waits. Only the first of `answer` and `fail` counts. */
export interface PendingQuestion extends OpenQuestion {
  readonly frame: Frame;
  answer(reply: ClientResponse): void;
  fail(error: Error): void;
}

/** Holds a handler at its questions, and puts those that were asked together to the client together. */
export class Pause implements Asker {
  readonly questions = new Map<string, PendingQuestion>();
  /** How long the questions that were last sent may wait. */
  limitMs = 0;
  /** The characters of the step values and nested results in the journal. */
  recordedLength = 0;
  readonly #call: Call;
  readonly #asking: Asking;
  /** The resolvers, nested calls and steps that are running. */
  #branches: Set<Pick<Frame, 'openQuestions'>> | undefined;
  /** The questions and nested calls that have not given their value yet. */
  #unfinished = 0;
  #hasGaps = false;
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

  /** Whether nothing is under way, and nothing that has finished is missing from the journal. */
  get isRecorded(): boolean {
    return !this.#hasGaps && this.#unfinished === 0 && !this.#branches?.size;
  }

  async ask<T>(question: Question<T>, frame: Frame): Promise<T> {
    const key = this.#asking.keys.ofQuestion(question, frame);
    const journal = this.#journal;
    const questionDigest = journal ? digest(question.request) : '';
    const offer = this.#asking.takeOffer(key, question);
    const recorded = journal?.answers.get(key);
    let known: ClientResponse | undefined = offer && { result: offer };
    if (recorded?.digest === questionDigest) known = copyJson(recorded.reply);
    this.#unfinished++;
    try {
      for (let open: OpenQuestion = question; ; known = undefined) {
        journal?.asked.set(key, questionDigest);
        const reply = known ?? (await this.wait(key, open, frame));
        journal?.answer(key, copyJson(reply));
        const checked = await readReply(question, reply);
        if (checked.problem === undefined) return checked.value;
        open = withProblem(question, checked.problem);
      }
    } finally {
      this.#unfinished--;
    }
  }

  async step(name: string, work: StepWork, frame: Frame): Promise<unknown> {
    const { keys } = this.#asking;
    const key = keys.ofStep(name, frame);
    const journal = this.#journal;
    const recorded = journal?.steps.get(key);
    if (recorded !== undefined) return decodeStepValue(recorded);
    const perform = (): unknown => work({ idempotencyKey: digest([this.#call.id, key]) });
    let value: unknown;
    try {
      value = await this.#run({ openQuestions: 0 }, journal ? () => runAsStep(this, key, perform) : perform);
    } catch (error) {
      keys.releaseStep(key);
      throw error;
    }
    try {
      return this.#record(key, encodeStepValue(key, value));
    } catch (error) {
      if (journal) throw error;
      // Nothing stores the value, so what JSON cannot hold is given as it is.
      return value;
    }
  }

  async nest(callDigest: string, work: (key: string) => Promise<unknown>, frame: Frame): Promise<unknown> {
    const key = frame.keyPrefix + this.#asking.keys.ofCall(callDigest, frame, currentStep(this));
    const recorded = this.#journal?.steps.get(key);
    if (recorded !== undefined) return decodeStepValue(recorded);
    this.#unfinished++;
    try {
      return this.#record(key, JSON.stringify(await work(key)));
    } finally {
      this.#unfinished--;
    }
  }

  runBranch<T>(frame: Frame, work: () => MaybePromise<T>): Promise<T> {
    return this.#run(frame, work);
  }

  /** Gives the client's reply. Rejects if the call ends first. */
  wait(key: string, { request, elicitationId }: OpenQuestion, frame: Frame): Promise<ClientResponse> {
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

  /** A task's run inherits the journal of the call that made it. */
  get #journal(): Journal | undefined {
    return this.#asking.keepsJournal ? this.#asking.journal : undefined;
  }

  /** A run in the background records only in case it switches to replay, and stops at the limit of a journal. */
  #record(key: string, json: string): unknown {
    const journal = this.#journal;
    this.#hasGaps ||= this.#call.isInBackground && this.recordedLength + json.length > LIMITS.journalLength;
    if (journal && !this.#hasGaps) {
      journal.steps.set(key, json);
      this.recordedLength += json.length;
    }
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
      if (!this.#asking.allowsRound(++this.#rounds)) return;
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
