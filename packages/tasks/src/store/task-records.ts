import { ErrorCode, McpError } from '#core';
import { readCall, type StoredCall } from './stored-call.js';
import { expiresIn, isOpen, STATE_VERSION, type OpenTask, type TaskState } from './task-state.js';
import type { Owner, TaskConnection, TaskJob } from './task-store.js';

const CALL = 'call';
const STEP = 'step:';

/** What a run starts from, beside the task's state. */
export interface TaskWork {
  readonly call: StoredCall;
  readonly steps: [key: string, json: string][];
}

/** Gives the next state, or the same one for no change. It runs again if another replica wrote first. */
export type Transition = (task: OpenTask) => TaskState | Promise<TaskState>;

export function jobOf({ taskId, journal }: OpenTask): TaskJob {
  return { v: 1, taskId, round: journal.rounds };
}

function shareOf({ owner, hasShare }: OpenTask): Owner {
  return hasShare && owner;
}

/** Reads and writes tasks as a store's text. An expired task does not exist, and a finished one never changes. */
export class TaskRecords {
  readonly store: TaskConnection;

  constructor(store: TaskConnection) {
    this.store = store;
  }

  /** Gives the task that then has this id, which is an earlier one if there was any. */
  async create(task: OpenTask, call: string, steps: ReadonlyMap<string, string>): Promise<TaskState> {
    const fields = new Map([[CALL, call]]);
    for (const [key, json] of steps) fields.set(STEP + key, json);
    return parse(
      await this.store.create(task.taskId, JSON.stringify(task), fields, task.ttlMs, shareOf(task)),
    );
  }

  async read(taskId: string): Promise<TaskState | undefined> {
    return unlessExpired(await this.store.readState(taskId));
  }

  /** Gives nothing for a task that is over. */
  async readWork(taskId: string): Promise<TaskWork | undefined> {
    const fields = await this.store.readFields(taskId);
    const call = fields.get(CALL);
    if (call === undefined) return undefined;
    const steps = [...fields].filter(([field]) => field.startsWith(STEP));
    return {
      call: readCall(call),
      steps: steps.map(([field, json]) => [field.slice(STEP.length), json]),
    };
  }

  /** Rejects if the step is missing and there is no room for it. */
  findStep(taskId: string, key: string): Promise<string | undefined> {
    return this.store.readForClaim(taskId, STEP + key);
  }

  saveStep(task: OpenTask, key: string, json: string): Promise<string> {
    return this.store.claim(task.taskId, STEP + key, json, shareOf(task));
  }

  /** Applies a transition atomically, and gives the state after it. */
  async change(taskId: string, transition: Transition): Promise<TaskState | undefined> {
    for (;;) {
      const text = await this.store.readState(taskId);
      const before = unlessExpired(text);
      if (text === undefined || !before || !isOpen(before)) return before;
      const after = await transition(before);
      if (after === before) return before;
      const change =
        after.updatedAt === before.updatedAt ? undefined : { taskId, isFinished: !isOpen(after) };
      const wasQueued = before.status === 'input_required' && after.status === 'working';
      const owner = wasQueued ? undefined : shareOf(before);
      if (await this.store.replace(taskId, text, JSON.stringify(after), change, owner)) return after;
    }
  }
}

function parse(text: string): TaskState {
  const task = JSON.parse(text) as TaskState;
  if (task.v === STATE_VERSION) return task;
  throw new McpError(
    ErrorCode.InternalError,
    'A later release of the server stored this task. Try again when its deploy is over.',
  );
}

function unlessExpired(text: string | undefined): TaskState | undefined {
  const task = text === undefined ? undefined : parse(text);
  return task && expiresIn(task) > 0 ? task : undefined;
}
