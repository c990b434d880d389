import type { BackendUser, Fields } from '../backend/backend.js';
import type { JsonObject } from '../support/json.js';

/** One round of one task, waiting for a worker. Queues store this, so a change needs a new format version. */
export interface TaskJob {
  readonly v: 1;
  readonly taskId: string;
  /** How many rounds of questions lie behind the task. */
  readonly round: number;
  /** The answers that end the wait. Queued before they are recorded, so that no crash strands the task. */
  readonly answers?: Readonly<Record<string, JsonObject>>;
}

/** What becomes of a job: it is over, goes to another worker at once, or is offered again in a second. */
export type JobOutcome = 'done' | 'elsewhere' | 'later';

/** Never rejects. `lost` aborts if the queue has given the job to another worker. */
export type JobHandler = (job: TaskJob, lost?: AbortSignal) => Promise<JobOutcome>;

/** What every replica is told when a task has changed in a way that its client can see. */
export interface TaskChange {
  readonly taskId: string;
  readonly isFinished: boolean;
}

/**
 * Records and a queue, with no knowledge of what a task does. A record has a `state`, which changes, and
 * fields that are written once. An operation that cannot be done rejects soon, with an `unavailable` error.
 */
export interface TaskConnection {
  /** Whether other processes see the same tasks, and so can take one over. */
  readonly isShared: boolean;

  /** Stores a record unless it exists, and gives the state that it then has. */
  create(taskId: string, state: string, fields: Fields, ttlMs: number): Promise<string>;
  readState(taskId: string): Promise<string | undefined>;
  readFields(taskId: string): Promise<Fields>;
  /** Writes a field unless it exists or the task is over, and gives the value to go on with. */
  claim(taskId: string, field: string, value: string): Promise<string>;
  /**
   * Replaces the state if it is still `before`, and says whether it was. With a `change`, also tells every
   * connection, this one included. A finished task loses its other fields.
   */
  replace(taskId: string, before: string, after: string, change?: TaskChange): Promise<boolean>;
  remove(taskId: string): Promise<void>;

  /** How many jobs wait for a worker. */
  countQueued(): Promise<number>;
  /** Does nothing if that round of the task is already queued or running. */
  enqueue(job: TaskJob): Promise<void>;
  /** Takes a job out of the queue, unless a worker has it. */
  withdraw(job: TaskJob): Promise<void>;
  /** Starts to take jobs, unless this replica only serves. */
  work(handle: JobHandler, concurrency: number): JobConsumer | undefined;

  close(): Promise<void>;
}

export interface JobConsumer {
  /** Takes no more jobs. */
  pause(): void;
  /** Once every handler has given its outcome: gets those to the queue, if it can be reached. */
  close(): Promise<void>;
}

export interface TaskStoreUser extends Omit<BackendUser, 'onMessage'> {
  onChange(change: TaskChange): void;
}

export const CONNECT_TASKS: unique symbol = Symbol.for('mcp-mount.tasks');

/** Where tasks are kept and queued. Opaque: get one from `redisTasks`. */
export interface TaskStore {
  /** Resolves once changes are being heard. */
  readonly [CONNECT_TASKS]: (user: TaskStoreUser) => Promise<TaskConnection>;
}
