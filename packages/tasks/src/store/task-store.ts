import { ErrorCode, Refusal, type BackendUser, type Fields, type JsonObject, type Usage } from '#core';

/** The key of the caller whose share of a bound a task counts towards, or nothing if callers cannot be told apart. */
export type Owner = string | undefined;

/** A store has reached its bound. Unlike an outage, this does not pass in a moment. */
export class NoRoomError extends Refusal {
  constructor(message: string) {
    super('unavailable', ErrorCode.InternalError, message);
  }
}

/** One round of one task, waiting for a worker. Queues store this, so a change needs a new format version. */
export interface TaskJob {
  readonly v: 1;
  readonly taskId: string;
  /** How many rounds of questions lie behind the task. */
  readonly round: number;
  /** The answers that end the wait. Queued before they are recorded, so that no crash strands the task. */
  readonly answers?: Readonly<Record<string, JsonObject>>;
}

/** What becomes of a job: it is over, goes to another worker at once, or is put off for a time. */
export type JobOutcome = 'done' | 'elsewhere' | { readonly retryInMs: number };

/** Never rejects. `lost` aborts if the queue has given the job to another worker. */
export type JobHandler = (job: TaskJob, lost?: AbortSignal) => Promise<JobOutcome>;

/** What every replica is told when a task has changed in a way that its client can see. */
export interface TaskChange {
  readonly taskId: string;
  readonly isFinished: boolean;
}

/**
 * Records and a queue, with no knowledge of what a task does. A record has a `state`, which changes, and
 * fields that are written once. An operation that cannot be done rejects soon, with an `unavailable` error,
 * which is a `NoRoomError` if a write does not fit.
 */
export interface TaskConnection {
  /** Whether other processes see the same tasks, and so can take one over. */
  readonly isShared: boolean;

  /** Stores a record unless it exists, and gives the state that it then has. */
  create(taskId: string, state: string, fields: Fields, ttlMs: number, owner: Owner): Promise<string>;
  readState(taskId: string): Promise<string | undefined>;
  readFields(taskId: string): Promise<Fields>;
  /** Reads a field that will be claimed if it is missing. Rejects if there is plainly no room for that. */
  readForClaim(taskId: string, field: string): Promise<string | undefined>;
  /** Writes a field unless it exists or the task is over, and gives the value to go on with. */
  claim(taskId: string, field: string, value: string, owner: Owner): Promise<string>;
  /**
   * Replaces the state if it is still `before`, and says whether it was. With a `change`, also tells every
   * connection, this one included. A finished task loses its other fields. There is no `owner` for a change
   * whose answers `enqueue` has already taken.
   */
  replace(
    taskId: string,
    before: string,
    after: string,
    change: TaskChange | undefined,
    owner: Owner,
  ): Promise<boolean>;
  remove(taskId: string, owner: Owner): Promise<void>;

  /** How many jobs wait for a worker, and how many of them are this owner's. */
  countQueued(owner: Owner): Promise<Usage>;
  /** Does nothing if that round of the task is already queued or running. */
  enqueue(job: TaskJob, owner: Owner): Promise<void>;
  /** Takes a job out of the queue, unless a worker has it. */
  withdraw(job: TaskJob, owner: Owner): Promise<void>;
  /** Whether some worker has lately been too busy to try the jobs that others have put off. */
  hasBusyWorker(): Promise<boolean>;
  /** Starts to take jobs, unless this replica only serves. Each worker tries a job that another has put off, once. */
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
