import { setTimeout as delay } from 'node:timers/promises';
import { randomId, type FieldValues } from '#core';
import { stepField, type TaskRecords, type TaskWork } from '../store/task-records.js';
import type { OpenTask, TaskState } from '../store/task-state.js';

const BEATS_PER_LOCK = 5;

/**
 * A run's hold on its task. Each of its writes is conditional on its fencing token, so a run that has lost the task
 * stores nothing. Such a write calls `onLost` and gives false. The lease has no expiry, which would also pass while
 * the store is paused: another worker breaks it, after watching its heartbeat stand still.
 */
export class Lease {
  /** The task as this run has it. While the lease lasts, others can only end the task. */
  task: OpenTask;
  onLost: (() => void) | undefined;
  readonly #records: TaskRecords;
  readonly #token = randomId();
  readonly #lockMs: number;
  #heartbeat: NodeJS.Timeout | undefined;

  private constructor(records: TaskRecords, task: OpenTask, lockMs: number) {
    this.#records = records;
    this.task = task;
    this.#lockMs = lockMs;
  }

  /** Stores `begun` under a new lease, unless the record has changed since `work` was read. */
  static async take(
    records: TaskRecords,
    work: TaskWork,
    begun: OpenTask,
    lockMs: number,
  ): Promise<Lease | undefined> {
    const lease = new Lease(records, begun, lockMs);
    const set = { lease: lease.#token, beat: randomId(), answers: null };
    if (!(await records.save(work.task, begun, { when: unchanged(work), set }))) return undefined;
    lease.#heartbeat = setInterval(() => void lease.#beat().catch(() => {}), lockMs / BEATS_PER_LOCK).unref();
    return lease;
  }

  /** Whether no other worker can have the task yet. */
  async confirm(): Promise<boolean> {
    const sentAt = performance.now();
    const isHeld = await this.#beat();
    // A late answer may have waited in the socket while this process was frozen.
    return isHeld && performance.now() - sentAt > this.#lockMs / 2 ? this.#beat() : isHeld;
  }

  saveStep(key: string, json: string, owner: string): Promise<boolean> {
    return this.#beat({ [stepField(key)]: json }, owner);
  }

  async saveProgress(next: OpenTask): Promise<boolean> {
    const before = this.task;
    // The write may take effect although it fails, and no two states may have one `updatedAt`.
    this.task = next;
    return this.#check(await this.#records.save(before, next, { when: { lease: this.#token } }));
  }

  /** Stores how the run has ended, which frees the task for another. */
  release(next: TaskState, owner?: string): Promise<boolean> {
    return this.#records.save(this.task, next, { when: { lease: this.#token }, set: { lease: null }, owner });
  }

  stopBeating(): void {
    clearInterval(this.#heartbeat);
    this.onLost = undefined;
  }

  async #beat(fields?: FieldValues, owner?: string): Promise<boolean> {
    const update = { when: { lease: this.#token }, set: { ...fields, beat: randomId() }, owner };
    return this.#check(await this.#records.update(this.task.taskId, update));
  }

  #check(isHeld: boolean): boolean {
    if (!isHeld) this.onLost?.();
    return isHeld;
  }
}

/** The condition for a write by a worker that has no lease. `beat` shows whether a run has come and gone. */
export function unchanged({ text, lease, beat }: TaskWork): FieldValues {
  return { state: text, lease, beat };
}

/**
 * Watches the heartbeat of another run, and breaks its lease if that stands still for `waitMs`. Says whether the
 * task is then free. Only the pauses between reads count, so a store that stalls is not taken for a dead worker.
 */
export async function breakIfSilent(
  records: TaskRecords,
  work: TaskWork,
  waitMs: number,
  signal: AbortSignal,
): Promise<boolean> {
  const { taskId } = work.task;
  let isSilent = true;
  for (let look = 0; isSilent && look < BEATS_PER_LOCK; look++) {
    await delay(waitMs / BEATS_PER_LOCK, undefined, { signal }).catch(() => {});
    isSilent = !signal.aborted && (await records.get(taskId, 'beat')) === work.beat;
  }
  if (isSilent) await records.update(taskId, { when: unchanged(work), set: { lease: null } });
  return (await records.get(taskId, 'lease')) === undefined;
}
