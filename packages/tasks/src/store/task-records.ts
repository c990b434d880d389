import type { FieldValues, Job, JsonObject, Replicas, Sealer, Update } from '#core';
import { parseCall, parseState, sealCall } from './formats.js';
import type { StoredCall } from './stored-call.js';
import { expiresIn, isOpen, type Answers, type OpenTask, type TaskState } from './task-state.js';

// A task is one record. Only `state` is left once it has ended.
//   state     a `TaskState`, as JSON
//   call      the `StoredCall`, sealed
//   step:KEY  the value of a finished step
//   answers   those that end the task's wait, from before their job is queued until `state` has them
//   once      present unless the task may run again. Its lease is then never freed: the task ends with its run
//   pauses    how many rounds of questions lay behind the task when a run last paused
//   lease     the fencing token of the run that has the task
//   beat      changes with each sign of life from a run
const STEP = 'step:';
/** How long the record of a task outlasts its expiry in the queue, so that the worker which finds it can report it. */
const QUEUED_GRACE_MS = 24 * 60 * 60 * 1000;

/** One round of one task, waiting for a worker. Queues store this, so anything but a new optional member needs a new version. */
export type TaskJob = {
  readonly v: 1;
  readonly taskId: string;
  /** How many rounds of questions lie behind the task. */
  readonly round: number;
  /** The task's `bytes`, so that a worker without room for its call need not read it. */
  readonly bytes?: number;
  /** Releases up to 0.2.0 kept the record's `answers` here. */
  readonly answers?: Answers;
};

/** What every replica is told when a task has changed in a way that its client can see. */
export interface TaskChange {
  readonly taskId: string;
  readonly isFinished: boolean;
}

/** A task as it was read. A write that is based on it fails if the stored text has changed since. */
export interface Snapshot<State = TaskState> {
  readonly task: State;
  readonly text: string;
}

/** The whole record of an open task. */
export interface TaskWork extends Snapshot<OpenTask> {
  /** `undefined` if it was sealed with a secret that this server lacks. */
  readonly call: StoredCall | undefined;
  readonly steps: [key: string, json: string][];
  readonly answers: Answers;
  readonly runsOnce: boolean;
  readonly pauses: string | null;
  readonly lease: string | null;
  readonly beat: string | null;
}

export function jobOf(
  { taskId, bytes, journal: { rounds: round } }: OpenTask,
  owner: string | undefined,
): Job {
  const data: TaskJob & JsonObject = { v: 1, taskId, round, ...(bytes && { bytes }) };
  return { id: `${taskId}-${round}`, data, owner };
}

export function stepFields(steps: Iterable<readonly [key: string, json: string]>): FieldValues {
  return Object.fromEntries([...steps].map(([key, json]) => [STEP + key, json]));
}

function keyOf(taskId: string): string {
  return `task:${taskId}`;
}

/** Reads and writes tasks in a store. An expired task does not exist, and a finished one never changes. */
export class TaskRecords {
  readonly replicas: Replicas;
  /** Tells every replica, this one included. Never rejects, since all read their tasks again after an outage. */
  readonly announce: (change: TaskChange) => Promise<void>;
  readonly #sealer: Sealer;

  constructor(replicas: Replicas, sealer: Sealer, onChange: (change: TaskChange) => void) {
    const broadcast = replicas.topic('task', onChange);
    this.replicas = replicas;
    this.#sealer = sealer;
    this.announce = (change) => {
      onChange(change);
      return broadcast(change).catch(() => {});
    };
  }

  /** Gives the task that then has this id, which is an earlier one if there was any. */
  async create(
    task: OpenTask,
    call: string,
    steps: ReadonlyMap<string, string>,
    owner: string,
  ): Promise<Snapshot> {
    const { taskId } = task;
    const ttlMs = task.ttlMs + QUEUED_GRACE_MS;
    const text = JSON.stringify(task);
    const set = {
      state: text,
      once: '1',
      // In memory the key would lie beside it.
      call: this.replicas.isInMemory ? call : sealCall(this.#sealer, taskId, call),
      ...stepFields(steps),
    };
    while (!(await this.update(taskId, { when: { state: null }, set, ttlMs, owner, keep: true }))) {
      const earlier = await this.get(taskId, 'state');
      if (earlier !== undefined) return { task: parseState(earlier), text: earlier };
    }
    return { task, text };
  }

  async read(taskId: string): Promise<Snapshot | undefined> {
    const text = await this.get(taskId, 'state');
    if (text === undefined) return undefined;
    let task = parseState(text);
    if (!task.tool) task = parseState(text, await this.get(taskId, 'call'));
    return expiresIn(task) > 0 ? { task, text } : undefined;
  }

  async readCall(taskId: string): Promise<StoredCall | undefined> {
    const call = await this.get(taskId, 'call');
    return call === undefined ? undefined : parseCall(this.#sealer, taskId, call);
  }

  /** Gives `undefined` for a task that has ended. One that has expired in the queue is still given. */
  async readWork(taskId: string): Promise<TaskWork | undefined> {
    const fields = await this.replicas.read(keyOf(taskId));
    const [text, call] = [fields.get('state'), fields.get('call')];
    if (text === undefined || call === undefined) return undefined;
    const task = parseState(text, call);
    if (!isOpen(task)) return undefined;
    const steps = [...fields].filter(([field]) => field.startsWith(STEP));
    return {
      task,
      text,
      call: parseCall(this.#sealer, taskId, call),
      steps: steps.map(([field, json]) => [field.slice(STEP.length), json]),
      answers: JSON.parse(fields.get('answers') ?? '{}') as Answers,
      runsOnce: fields.has('once'),
      pauses: fields.get('pauses') ?? null,
      lease: fields.get('lease') ?? null,
      beat: fields.get('beat') ?? null,
    };
  }

  /**
   * Stores a task's next state if the fields of `when` are unchanged, and says whether they were. `set` has further
   * fields for a task that stays open. A change that the client can see is announced.
   */
  async save(
    before: OpenTask,
    after: TaskState,
    { when, set, owner }: { when: FieldValues; set?: FieldValues | undefined; owner?: string | undefined },
  ): Promise<boolean> {
    const { taskId } = after;
    const isFinished = !isOpen(after);
    const isQueued = after.status === 'working' && !{ ...when, ...set }.lease;
    const isSaved = await this.update(taskId, {
      when,
      set: { ...(!isFinished && set), state: JSON.stringify(after) },
      clear: isFinished,
      ttlMs: Math.max(expiresIn(after), 1) + (isQueued ? QUEUED_GRACE_MS : 0),
      owner,
    });
    if (isSaved && after.updatedAt !== before.updatedAt) await this.announce({ taskId, isFinished });
    return isSaved;
  }

  /** Removes a task if the fields of `when` are unchanged, and says whether they were. */
  remove(taskId: string, when: FieldValues): Promise<boolean> {
    return this.update(taskId, { when, set: {}, clear: true });
  }

  get(taskId: string, field: string): Promise<string | undefined> {
    return this.replicas.get(keyOf(taskId), field);
  }

  update(taskId: string, update: Update): Promise<boolean> {
    return this.replicas.update(keyOf(taskId), update);
  }
}
