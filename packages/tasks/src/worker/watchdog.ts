import { setTimeout as delay } from 'node:timers/promises';
import type { TaskRecords, TaskWork } from '../store/task-records.js';
import { expiresIn } from '../store/task-state.js';
import { BEATS_PER_LOCK, unchanged } from './lease.js';

/** After an outage the other workers may take this long to reconnect, and their silence says nothing. */
const RECONNECT_MS = 2500;

/** Finds the runs whose worker has died. It takes no place in this worker, so any number can be watched. */
export class Watchdog {
  /** When the connection to the store last came back, by `performance.now`. */
  recoveredAt = -Infinity;
  readonly #records: TaskRecords;
  readonly #lockMs: number;
  readonly #signal: AbortSignal;
  readonly #interrupt: (work: TaskWork) => Promise<unknown>;
  readonly #watched = new Set<string>();

  constructor(
    records: TaskRecords,
    lockMs: number,
    signal: AbortSignal,
    interrupt: (work: TaskWork) => Promise<unknown>,
  ) {
    this.#records = records;
    this.#lockMs = lockMs;
    this.#signal = signal;
    this.#interrupt = interrupt;
  }

  /** If the task's run stays silent for `lockMs`, breaks its lease, or interrupts a task that may not run again. */
  watch(taskId: string): void {
    if (this.#watched.has(taskId)) return;
    this.#watched.add(taskId);
    void this.#check(taskId)
      // The backend logs an outage itself, and the task's job or its client asks again.
      .catch(() => {})
      .finally(() => this.#watched.delete(taskId));
  }

  /** Only the pauses between reads count, so a store that stalls is not taken for a dead worker. */
  async #check(taskId: string): Promise<void> {
    const records = this.#records;
    if ((await records.get(taskId, 'lease')) === undefined) return;
    const beat = await records.get(taskId, 'beat');
    const waitMs = Math.max(this.#lockMs, this.recoveredAt + RECONNECT_MS - performance.now());
    for (let look = 0; look < BEATS_PER_LOCK; look++) {
      // A paused run beats only when it hears of its task. This also repairs a lost notice of its answers.
      await records.announce({ taskId, isFinished: false });
      await delay(waitMs / BEATS_PER_LOCK, undefined, { signal: this.#signal, ref: false });
      if ((await records.get(taskId, 'beat')) !== beat) return;
    }
    const work = await records.readWork(taskId);
    if (!work?.lease || work.beat !== beat || expiresIn(work.task) <= 0) return;
    if (work.runsOnce) await this.#interrupt(work);
    else await records.update(taskId, { when: unchanged(work), set: { lease: null } });
  }
}
