import { randomId, type FieldValues } from '#core';
import { stepFields, type TaskRecords, type TaskWork } from '../store/task-records.js';
import { isOpen, type OpenTask, type TaskState } from '../store/task-state.js';

export const BEATS_PER_LOCK = 5;

/**
 * A run's hold on its task. Each of its writes is conditional on its fencing token, so a run that has lost the task
 * stores nothing. Such a write calls `onLost` and gives false. The lease has no expiry, which would also pass while
 * the store is paused: another worker breaks it, after watching its heartbeat stand still.
 */
export class Lease {
  /** The task as this run has it. While the lease lasts, others can only answer the task or end it. */
  task: OpenTask;
  /** Whether the record forbids another run. */
  runsOnce: boolean;
  onLost: (() => void) | undefined;
  readonly #records: TaskRecords;
  readonly #token = randomId();
  readonly #lockMs: number;
  #pauses: string | null;
  #heartbeat: NodeJS.Timeout | undefined;

  private constructor(records: TaskRecords, work: TaskWork, task: OpenTask, lockMs: number) {
    this.#records = records;
    this.task = task;
    this.runsOnce = work.runsOnce;
    this.#pauses = work.pauses;
    this.#lockMs = lockMs;
  }

  /** Stores `begun` under a new lease, unless the record has changed since `work` was read. */
  static async take(
    records: TaskRecords,
    work: TaskWork,
    begun: OpenTask,
    lockMs: number,
  ): Promise<Lease | undefined> {
    const lease = new Lease(records, work, begun, lockMs);
    const set = {
      lease: lease.#token,
      beat: randomId(),
      answers: null,
      ...(!work.runsOnce && { once: null }),
    };
    if (!(await records.save(work.task, begun, { when: unchanged(work), set }))) return undefined;
    lease.startBeating();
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
    return this.#beat(stepFields([[key, json]]), owner);
  }

  /** Lets the task run again, and stores with that the steps which such a run must skip. */
  async allowRerun(steps: ReadonlyMap<string, string>, owner: string): Promise<boolean> {
    const isHeld = await this.#beat({ ...stepFields(steps), once: null }, owner);
    if (isHeld) this.runsOnce = false;
    return isHeld;
  }

  async saveProgress(next: OpenTask): Promise<boolean> {
    const before = this.task;
    // The write may take effect although it fails, and no two states may have one `updatedAt`.
    this.task = next;
    const pauses = this.#pauses;
    const isSaved = await this.#records.save(before, next, { when: { lease: this.#token, pauses } });
    return pauses === this.#pauses && this.#check(isSaved);
  }

  /**
   * Stops the heartbeat, and gives the write that stores the task's questions. That can be repeated: it takes effect
   * once, and no earlier write of progress can follow it, so no answer is ever overwritten.
   */
  pause(next: OpenTask, owner: string): () => Promise<unknown> {
    const before = this.task;
    const when = { lease: this.#token, pauses: this.#pauses };
    const set = { pauses: (this.#pauses = String(next.journal.rounds)) };
    this.task = next;
    clearInterval(this.#heartbeat);
    return () => this.#records.save(before, next, { when, set, owner });
  }

  /** For a paused run: gives a sign of life, and reads what the client's answers have made of the task. */
  async read(): Promise<OpenTask | undefined> {
    const found = (await this.#beat()) ? await this.#records.read(this.task.taskId) : undefined;
    return found && isOpen(found.task) ? found.task : undefined;
  }

  /** Stores how the run has ended, which frees the task for another. */
  release(next: TaskState, owner?: string): Promise<boolean> {
    return this.#records.save(this.task, next, { when: { lease: this.#token }, set: { lease: null }, owner });
  }

  startBeating(): void {
    this.#heartbeat = setInterval(
      () => void this.#beat().catch(() => {}),
      this.#lockMs / BEATS_PER_LOCK,
    ).unref();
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
