import { sizeOf, type BackgroundRun, type Charge, type StoredCaller } from '#core';
import { denied, interrupted } from './failures.js';
import type { Lease } from './lease.js';

/** What a paused run holds beside its call and the task's state. */
const PAUSE_BYTES = 8 * 1024;

/** A run's place among the `taskConcurrency` of its worker. */
export interface Place {
  leave(): void;
  take(): Promise<void>;
}

interface PausedRun {
  readonly call: BackgroundRun;
  readonly lease: Lease;
  readonly place: Place;
  readonly charge: Charge;
  /** Gives the caller as they are now, or `undefined` if they may no longer run the tool. */
  recheck(): Promise<StoredCaller | undefined>;
  onResume(): void;
}

/** One wait of a handler for its answers. Meanwhile the run has no place and no heartbeat, and can be evicted. */
export class TaskPause {
  readonly #run: PausedRun;
  readonly #stored: Promise<void>;
  #isAnswered = false;

  /** `stored` resolves once the task's record has the questions. */
  constructor(run: PausedRun, stored: Promise<unknown>) {
    const { call, lease, place, charge } = run;
    this.#run = run;
    this.#stored = stored.then(() => place.leave());
    charge.resize(call.bytes + PAUSE_BYTES + sizeOf(lease.task));
    charge.setEvictable({
      evict: () => call.interrupt(interrupted('the server needed its memory while it waited for an answer')),
    });
  }

  /** Reads the task, and lets the handler go on if every question has been answered. */
  async wake(): Promise<void> {
    const { call, lease, place, charge } = this.#run;
    await this.#stored;
    const task = this.#isOver ? undefined : await lease.read();
    if (!task || this.#isOver) return;
    if (task.updatedAt > lease.task.updatedAt) lease.task = task;
    if (task.status !== 'working') return;

    const caller = await this.#run.recheck();
    if (this.#isOver) return;
    this.#isAnswered = true;
    charge.setEvictable(undefined);
    if (!caller) {
      const error = denied();
      return call.abort('denied', error, new DOMException(error.message, 'AbortError'));
    }
    lease.startBeating();
    this.#run.onResume();
    await call.resume(task.journal, caller, place.take());
  }

  get #isOver(): boolean {
    return this.#isAnswered || this.#run.call.hasEnded;
  }
}
