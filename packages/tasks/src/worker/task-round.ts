import { setImmediate as nextTurn } from 'node:timers/promises';
import { isInsideStep, Frame, Suspension, type Place, type StepWork } from '#core';

/** A handler that is refused this many steps is retrying in a loop, and its next step then never settles. */
const MAX_REFUSED_STEPS = 10_000;

/**
 * Gives the value in a turn of the event loop of its own. Tasks that wait for the same thing go on together,
 * and the copies that storing a value takes must not be on the heap for all of them at once.
 */
export async function inOwnTurn<T>(value: T): Promise<Awaited<T>> {
  const settled = await value;
  await nextTurn();
  return settled;
}

/** A round that can stop between two steps, so that another worker can go on without repeating one. */
export class TaskRound extends Frame {
  readonly #stepsUnderWay = new Set<Promise<unknown>>();
  #isLeaving = false;
  #refusedSteps = 0;

  /** Whether a step was refused, in which case the handler's outcome is discarded. */
  get wasCutShort(): boolean {
    return this.#refusedSteps > 0;
  }

  /** Whether the handler has been thrown a suspension, and is on its way out. */
  get isUnwinding(): boolean {
    return super.isSuspended || (this.wasCutShort && this.#refusedSteps < MAX_REFUSED_STEPS);
  }

  override get isSuspended(): boolean {
    return super.isSuspended || this.wasCutShort;
  }

  /** A round that was cut short runs again elsewhere, so it does not count towards `maxRounds`. */
  override commit(maxRounds: number): void {
    if (!this.wasCutShort) super.commit(maxRounds);
  }

  override async step(
    key: string,
    work: StepWork<unknown>,
    place: Place,
    mayAsk?: boolean,
  ): Promise<unknown> {
    // A step inside a running step is allowed, since the outer one has to finish.
    if (this.#isLeaving && !isInsideStep(this.replay)) return this.#refuse(place);
    const step = super.step(key, (info) => inOwnTurn(work(info)), place, mayAsk);
    this.#stepsUnderWay.add(step);
    return step.finally(() => this.#stepsUnderWay.delete(step));
  }

  /** Starts no more steps. Resolves once those under way are stored, and the handler has had their values. */
  async leave(): Promise<void> {
    this.#isLeaving = true;
    do {
      await Promise.allSettled(this.#stepsUnderWay);
      await nextTurn();
    } while (this.#stepsUnderWay.size > 0);
  }

  #refuse(place: Place): Promise<never> {
    if (++this.#refusedSteps > MAX_REFUSED_STEPS) return new Promise(() => {});
    return this.replay.track(Promise.reject(new Suspension()), place);
  }
}
