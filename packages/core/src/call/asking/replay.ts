import { setImmediate as nextTurn } from 'node:timers/promises';
import { ErrorCode, McpError, UsageError } from '../../protocol/errors.js';
import type { InputRequest } from '../../protocol/input-types.js';
import { digest } from '../../support/digest.js';
import { copyJson, quote } from '../../support/json.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import type { Journal } from './journal.js';
import type { Question } from './questions.js';
import { currentStep, isInsideStep, runAsStep } from './step-scope.js';
import { decodeStepValue, encodeStepValue } from './step-value.js';
import { Suspension } from './suspension.js';

/** Keeps finished steps where another run of the same round can find them. */
export interface StepStore {
  /** Called just before a step would run. Rejects if its value could not be kept, so that it does not run. */
  find(key: string): Promise<string | undefined>;
  /** Gives the value to go on with, which is another run's if that finished first. */
  save(key: string, json: string): Promise<string>;
}

export interface OpenQuestion {
  readonly request: InputRequest;
  readonly digest: string;
  /** The id that the handler chose for a URL question. */
  readonly elicitationId: string | undefined;
}

export type StepWork<T> = (step: { idempotencyKey: string }) => MaybePromise<T>;

/** Tells apart the resolvers and the inner tool calls of a round. The handler, with its middleware, is `undefined`. */
type Branch = object | undefined;

/** Where in its round a question or a step is. */
export interface Position {
  readonly branch?: Branch;
  /** Begins its key, so that an inner tool call cannot clash with its caller. */
  readonly keyPrefix: string;
  /** Resolves if the inner tool call that it belongs to times out. The round then no longer waits for its work. */
  readonly abandoned?: Promise<void>;
}

/** One run of a handler over its journal: gives what is recorded, and collects what must be asked. */
export class Replay {
  /** By key. The first of these ends the round. */
  readonly questions = new Map<string, OpenQuestion>();
  readonly #journal: Journal;
  readonly #store: StepStore | undefined;
  readonly #usedKeys = new Set<string>();
  readonly #calls = new Map<string, number>();
  readonly #underWay = new Set<Promise<unknown>>();
  /** Those who were thrown a suspension. Whatever they return lacks an answer. */
  readonly #interrupted = new Set<Branch>();
  /** Those whose next question would come from a `catch`, and so is not asked. */
  readonly #stopped = new Set<Branch>();
  /** Set once the handler has settled, and the round only waits for what that left under way. */
  #isClosing = false;
  /** Code that outlives its round must leave the journal to the next one. */
  #isCommitted = false;

  constructor(journal: Journal, store: StepStore | undefined) {
    this.#journal = journal;
    this.#store = store;
  }

  get isSuspended(): boolean {
    return this.questions.size > 0;
  }

  ask<T>(question: Question<T>, at: Position): Promise<T> {
    return this.track(this.#ask(question, at), at);
  }

  /** Only a step that stands for an inner tool call `mayAsk`. */
  step(key: string, work: StepWork<unknown>, at: Position, mayAsk: boolean): Promise<unknown> {
    return this.track(this.#step(key, work, at, mayAsk), at);
  }

  /** The key of the next inner tool call with this digest. Calls within a step count apart, since a later round skips them. */
  keyOfCall(callDigest: string, { keyPrefix }: Position): string {
    const kind = digest([keyPrefix, currentStep(this) ?? null, callDigest]);
    const occurrence = (this.#calls.get(kind) ?? 0) + 1;
    this.#calls.set(kind, occurrence);
    return `call-${kind}-${occurrence}`;
  }

  /** Makes the round wait for this work. Whoever awaits the result still has to handle a rejection. */
  async track<T>(work: Promise<T>, { branch, abandoned }: Position): Promise<T> {
    const wasStopped = this.#stopped.has(branch);
    const awaited = abandoned ? Promise.race([Promise.allSettled([work]), abandoned]) : work;
    this.#underWay.add(awaited);
    void abandoned?.then(() => this.#underWay.delete(awaited));
    try {
      const value = await work;
      // After the handler has settled, work that finishes continues a parallel part of it, as in Promise.all.
      // That part is no catch block, so it may still ask.
      if (this.#isClosing && !wasStopped) this.#stopped.delete(branch);
      return value;
    } catch (error) {
      if (error instanceof Suspension) {
        this.#interrupted.add(branch);
        this.#stopped.add(branch);
      }
      throw error;
    } finally {
      this.#underWay.delete(awaited);
    }
  }

  /** Runs a branch that `parent` has started. Like a handler, it cannot swallow the end of the round. */
  async runBranch<T>(branch: object, parent: Branch, work: () => MaybePromise<T>): Promise<T> {
    // One that is started from a `catch` may no more ask than the code that started it.
    if (this.#stopped.has(parent)) this.#stopped.add(branch);
    try {
      const value = await work();
      if (!this.#interrupted.has(branch)) return value;
    } catch (error) {
      if (!this.#interrupted.has(branch)) throw error;
    }
    throw new Suspension();
  }

  /** Waits for all that the round started, so that questions asked together go together. */
  async close(): Promise<never> {
    this.#isClosing = true;
    while (this.#underWay.size > 0) {
      await Promise.allSettled(this.#underWay);
      await nextTurn();
    }
    // Middleware gets this throw, and may catch it.
    this.#stopped.add(undefined);
    throw new Suspension();
  }

  /** Notes in the journal that the round's questions go out, unless the call has had too many rounds. */
  commit(maxRounds: number): void {
    const journal = this.#journal;
    this.#isCommitted = true;
    if (++journal.rounds > maxRounds) {
      throw new McpError(
        ErrorCode.InternalError,
        `The call was still asking after ${maxRounds} rounds (maxRounds). Most likely a question changes on ` +
          'each run, as one with a time or a random value does: make that value in ctx.step. ' +
          'Otherwise the handler asks in a loop, or the answers never fit the schema.',
      );
    }
    journal.asked.clear();
    for (const [key, question] of this.questions) journal.asked.set(key, question.digest);
    journal.checkSize();
  }

  async #ask<T>(question: Question<T>, { branch, keyPrefix }: Position): Promise<T> {
    if (isInsideStep(this)) {
      throw new UsageError(
        'A question was asked inside ctx.step. Ask first, and use the answer in the step.',
      );
    }
    if (this.#isOverFor(branch)) return suspend();
    const questionDigest = digest(question.request);
    const key =
      question.key == null
        ? this.#defaultKey(keyPrefix + questionDigest)
        : keyPrefix + checkKey('question', question.key);
    this.#claim('question', key);

    let { request } = question;
    const answer = this.#journal.answers.get(key);
    if (answer && (answer.digest ??= questionDigest) === questionDigest) {
      if ('failure' in answer.reply) {
        const reason = `The client could not answer ${request.method}: ${answer.reply.failure}`;
        throw new McpError(ErrorCode.InternalError, reason);
      }
      const checked = await question.read(copyJson(answer.reply.result));
      if (checked.problem === undefined) return checked.value;
      request = withProblem(request, checked.problem);
    }

    this.#journal.answers.delete(key);
    this.questions.set(key, { request, digest: questionDigest, elicitationId: question.elicitationId });
    return suspend();
  }

  async #step(
    name: string,
    work: StepWork<unknown>,
    { branch, keyPrefix }: Position,
    mayAsk: boolean,
  ): Promise<unknown> {
    // A step within a running step belongs to work that has already begun.
    const isNested = isInsideStep(this);
    if (!isNested && this.#isOverFor(branch)) return suspend();
    const key = keyPrefix + checkKey('step', name);
    const release = this.#claim('step', key);
    let json = this.#journal.steps.get(key);
    if (json === undefined) {
      if (!isNested && this.isSuspended) return suspend();
      try {
        json = (this.#store && (await this.#store.find(key))) ?? (await this.#perform(key, work, mayAsk));
      } catch (error) {
        // A throw is not recorded, so the handler may try the step again.
        release();
        throw error;
      }
      this.#journal.steps.set(key, json);
    }
    return decodeStepValue(json);
  }

  async #perform(key: string, work: StepWork<unknown>, mayAsk: boolean): Promise<string> {
    const idempotencyKey = digest([this.#journal.id, key]);
    const run = (): unknown => work({ idempotencyKey });
    const json = mayAsk ? JSON.stringify(await run()) : encodeStepValue(key, await runAsStep(this, key, run));
    return this.#store ? this.#store.save(key, json) : json;
  }

  #isOverFor(branch: Branch): boolean {
    return this.#isCommitted || (this.isSuspended && this.#stopped.has(branch));
  }

  #defaultKey(stem: string): string {
    let occurrence = 1;
    while (this.#usedKeys.has(`question:${stem}-${occurrence}`)) occurrence++;
    return `${stem}-${occurrence}`;
  }

  /** Gives the function that frees the key again. */
  #claim(kind: 'question' | 'step', key: string): () => void {
    if (this.#usedKeys.has(`${kind}:${key}`)) {
      throw new UsageError(`Duplicate ${kind} key ${quote(key)}. Give each ${kind} of a call its own key.`);
    }
    this.#usedKeys.add(`${kind}:${key}`);
    return () => this.#usedKeys.delete(`${kind}:${key}`);
  }
}

function checkKey(kind: 'question' | 'step', key: unknown): string {
  if (typeof key === 'string' && key !== '') return key;
  throw new UsageError(`A ${kind}'s key must be a string that is not empty, but is ${quote(key)}.`);
}

/** Throws a turn later, by when the code beside this has asked all that it can ask without waiting. */
async function suspend(): Promise<never> {
  await nextTurn();
  throw new Suspension();
}

/** Tells the user why the form has come back. */
function withProblem({ method, params }: InputRequest, problem: string): InputRequest {
  const message = `${String(params.message)}\n\nThe last answer was not accepted. ${problem}`;
  return { method, params: { ...params, message } };
}
