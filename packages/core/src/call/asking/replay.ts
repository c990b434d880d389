import { setImmediate as nextTurn } from 'node:timers/promises';
import { UsageError } from '../../protocol/errors.js';
import { digest } from '../../support/digest.js';
import { copyJson } from '../../support/json.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import type { Frame } from '../frame.js';
import type { Asker, Asking } from './asking.js';
import type { Journal } from './journal.js';
import type { Keys } from './keys.js';
import { readReply, withProblem, type OpenQuestion, type Question } from './questions.js';
import { currentStep, decodeStepValue, encodeStepValue, runAsStep, type StepWork } from './steps.js';
import { Suspension } from './suspension.js';

/** Keeps finished steps where another run of the same round can find them. */
export interface StepStore {
  /** Called just before a step would run. If it rejects, the step does not run. */
  find(key: string): Promise<string | undefined>;
  /** Gives the value to go on with, which is another run's if that finished first. */
  save(key: string, json: string): Promise<string>;
}

/** A question that has ended a round. Its answer counts only for a question with the same digest. */
export interface RecordedQuestion extends OpenQuestion {
  readonly digest: string;
}

/** Tells apart the resolvers and the nested calls of a round. The handler, with its middleware, has the outermost. */
function branchOf({ resolution, root }: Frame): Frame {
  return resolution?.frame.root === root ? resolution.frame : root;
}

/** One run of a handler over its journal: gives what is recorded, and collects what must be asked. */
export class Replay implements Asker {
  /** By key. The first of these ends the round. */
  readonly questions = new Map<string, RecordedQuestion>();
  readonly #asking: Asking;
  readonly #journal: Journal;
  readonly #keys: Keys;
  readonly #store: StepStore | undefined;
  readonly #underWay = new Map<Promise<unknown>, Frame>();
  readonly #stepsUnderWay = new Set<Promise<unknown>>();
  /** The branches that were thrown a suspension. Whatever they return lacks an answer. */
  readonly #interrupted = new Set<Frame>();
  /** The branches whose next question would come from a `catch`, and so is not asked. */
  readonly #catching = new Set<Frame>();
  /** Set once the handler has settled, and the round only waits for what that left under way. */
  #isClosing = false;
  /** Code that outlives its round must leave the journal to the next one. */
  #isCommitted = false;
  #isStopping = false;
  #wasStopped = false;

  constructor(asking: Asking, store: StepStore | undefined) {
    this.#asking = asking;
    this.#journal = asking.journal;
    this.#keys = asking.keys;
    this.#store = store;
  }

  get isSuspended(): boolean {
    return this.questions.size > 0 || this.#wasStopped;
  }

  /** Whether the app's code has been thrown a suspension yet. */
  get hasThrown(): boolean {
    return this.#interrupted.size > 0;
  }

  /** Whether a step was refused after `stopBetweenSteps`. */
  get wasStopped(): boolean {
    return this.#wasStopped;
  }

  ask<T>(question: Question<T>, frame: Frame): Promise<T> {
    return this.track(this.#ask(question, frame), frame);
  }

  step(name: string, work: StepWork, frame: Frame): Promise<unknown> {
    const perform = async (key: string): Promise<string> => {
      const idempotencyKey = digest([this.#journal.id, key]);
      const value = await runAsStep(this, key, () => work({ idempotencyKey }));
      // Tasks that wait for the same thing go on together, and the copies of all their values might not fit in the heap.
      if (frame.call.isInBackground) await nextTurn();
      return encodeStepValue(key, value);
    };
    return this.#trackStep(this.#record(name, perform, frame), frame);
  }

  /** A nested call is recorded like a step, but unlike a step it may ask questions. */
  nest(callDigest: string, work: (key: string) => Promise<unknown>, frame: Frame): Promise<unknown> {
    const key = this.#keys.ofCall(callDigest, frame, currentStep(this));
    return this.#trackStep(
      this.#record(key, async () => JSON.stringify(await work(key)), frame),
      frame,
    );
  }

  /** Like a handler, a branch cannot swallow the end of the round. */
  async runBranch<T>(frame: Frame, work: () => MaybePromise<T>): Promise<T> {
    // One that is started from a `catch` may no more ask than the code that started it.
    if (this.#catching.has(branchOf(frame.parent!))) this.#catching.add(frame);
    try {
      const value = await work();
      if (!this.#interrupted.has(frame)) return value;
    } catch (error) {
      if (!this.#interrupted.has(frame)) throw error;
    }
    throw new Suspension();
  }

  /** Makes the round wait for this work. Whoever awaits the result still has to handle a rejection. */
  async track<T>(work: Promise<T>, frame: Frame): Promise<T> {
    const branch = branchOf(frame);
    const wasCatching = this.#catching.has(branch);
    this.#underWay.set(work, frame);
    try {
      const value = await work;
      // After the handler has settled, work that finishes continues a parallel part of it, as in Promise.all.
      // That part is no catch block, so it may still ask.
      if (this.#isClosing && !wasCatching) this.#catching.delete(branch);
      return value;
    } catch (error) {
      if (error instanceof Suspension) {
        this.#interrupted.add(branch);
        this.#catching.add(branch);
      }
      throw error;
    } finally {
      this.#underWay.delete(work);
    }
  }

  /** Waits for all that the round has started, so that questions asked together go together. */
  async close(): Promise<void> {
    this.#isClosing = true;
    for (;;) {
      // The work of a nested call that has timed out may never finish.
      const awaited = [...this.#underWay].flatMap(([work, { abortReason }]) => (abortReason ? [] : [work]));
      if (awaited.length === 0) return;
      await Promise.allSettled([Promise.race(awaited)]);
      await nextTurn();
    }
  }

  /** Whether a suspended round discards this frame's outcome. A nested call that has asked nothing may finish. */
  endsFor({ root }: Frame): boolean {
    return !root.parent || this.#interrupted.has(root);
  }

  /** Throws the end of the round to the frame's middleware, which may catch it. */
  async interrupt({ root }: Frame): Promise<never> {
    if (!root.parent) await this.close();
    this.#catching.add(root);
    throw new Suspension();
  }

  /** Starts no more steps. Resolves once those under way are stored, and the handler has had their values. */
  async stopBetweenSteps(): Promise<void> {
    this.#isStopping = true;
    do {
      await Promise.allSettled(this.#stepsUnderWay);
      await nextTurn();
    } while (this.#stepsUnderWay.size > 0);
  }

  /** Notes in the journal that the round's questions go out. */
  commit(): void {
    const journal = this.#journal;
    this.#isCommitted = true;
    journal.rounds++;
    journal.asked.clear();
    for (const [key, question] of this.questions) journal.asked.set(key, question.digest);
  }

  async #ask<T>(question: Question<T>, frame: Frame): Promise<T> {
    if (currentStep(this) !== undefined) {
      throw new UsageError(
        'A question was asked inside ctx.step. Ask first, and use the answer in the step.',
      );
    }
    if (this.#isOverFor(frame)) return suspend();
    const { answers } = this.#journal;
    const key = this.#keys.ofQuestion(question, frame);
    const questionDigest = digest(question.request);
    const offer = this.#asking.takeOffer(key, question);
    if (offer) answers.set(key, { reply: { result: offer }, digest: questionDigest });

    let open: OpenQuestion = question;
    const answer = answers.get(key);
    if (answer?.digest === questionDigest) {
      const checked = await readReply(question, copyJson(answer.reply));
      if (checked.problem === undefined) return checked.value;
      open = withProblem(question, checked.problem);
    }

    answers.delete(key);
    this.questions.set(key, {
      request: open.request,
      elicitationId: open.elicitationId,
      digest: questionDigest,
    });
    return suspend();
  }

  #trackStep(step: Promise<unknown>, frame: Frame): Promise<unknown> {
    this.#stepsUnderWay.add(step);
    return this.track(step, frame).finally(() => this.#stepsUnderWay.delete(step));
  }

  async #record(name: string, perform: (key: string) => Promise<string>, frame: Frame): Promise<unknown> {
    // A step within a running step belongs to work that has already begun.
    const isNested = currentStep(this) !== undefined;
    if (!isNested && this.#isStopping) this.#wasStopped = true;
    if (!isNested && (this.#isStopping || this.#isOverFor(frame))) return suspend();
    const key = this.#keys.ofStep(name, frame);
    let json = this.#journal.steps.get(key);
    if (json === undefined) {
      if (!isNested && this.isSuspended) return suspend();
      try {
        json = await this.#findOrPerform(key, perform);
      } catch (error) {
        this.#keys.releaseStep(key);
        throw error;
      }
      this.#journal.steps.set(key, json);
    }
    return decodeStepValue(json);
  }

  async #findOrPerform(key: string, perform: (key: string) => Promise<string>): Promise<string> {
    const store = this.#store;
    return store ? ((await store.find(key)) ?? store.save(key, await perform(key))) : perform(key);
  }

  #isOverFor(frame: Frame): boolean {
    return this.#isCommitted || (this.isSuspended && this.#catching.has(branchOf(frame)));
  }
}

/** Throws a turn later, by when the code beside this has asked all that it can ask without waiting. */
async function suspend(): Promise<never> {
  await nextTurn();
  throw new Suspension();
}
