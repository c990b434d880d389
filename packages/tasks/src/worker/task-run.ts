import {
  backOff,
  budget,
  holderKey,
  NoRoomError,
  quote,
  startTimer,
  type Asked,
  type JobOutcome,
  type BackgroundRun,
  type CallOutcome,
  type Charge,
  type Entry,
  type ExtensionHost,
  type Logger,
  type RunEnd,
  type Tool,
} from '#core';
import { internalError, interrupted, noRoom } from './failures.js';
import type { ResultWrites } from './result-writes.js';
import { StatusWriter } from './status-writer.js';
import { storedWork } from './stored-work.js';
import { TaskPause, type Place } from './task-pause.js';
import { reportTask } from '../report-task.js';
import type { StoredCall } from '../store/stored-call.js';
import type { TaskRecords } from '../store/task-records.js';
import { mayRun } from '../task-access.js';
import type { Lease } from './lease.js';
import type { Runnable } from './prepare-run.js';
import {
  encodeEnding,
  ended,
  endingOf,
  expiresIn,
  withProgress,
  withQuestions,
  type TaskEnding,
  type OpenTask,
  type TaskState,
} from '../store/task-state.js';

export const SHUT_DOWN = 'The server shut down.';
export const CANCELLED = 'The task was cancelled.';
const EXPIRED = 'The task expired.';
export const SOON: JobOutcome = { retryInMs: 1000 };
export const ELSEWHERE: JobOutcome = { retryInMs: 0 };
const MESSAGE_LENGTH = 1024;

type Transition = (task: OpenTask) => TaskState;

/** One run of a task's handler on this worker. It stores the steps, progress, questions and outcome. */
export class TaskRun {
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #resultWrites: ResultWrites;
  readonly #lease: Lease;
  readonly #tool: Entry<Tool>;
  /** Whose quota its steps and its outcome count towards. */
  readonly #owner: string;
  readonly #status: StatusWriter;
  readonly #stored: StoredCall;
  readonly #log: Logger;
  readonly #call: BackgroundRun;
  readonly #place: Place;
  readonly #charge: Charge;
  #pause: TaskPause | undefined;
  /** Resolves once the record allows another run, or this one has been stopped. */
  #allowingRerun: Promise<void> | undefined;
  #storing: Promise<void> | undefined;
  #isDraining = false;
  /** Settles when the handler has returned. */
  #handler: Promise<void> | undefined;
  #resultBytes = 0;
  #isUnwanted = false;
  #expiry: NodeJS.Timeout | undefined;
  /** Settles when a run that has lost its lease has been aborted. */
  #loss: Promise<void> | undefined;
  /** These settle what `run` gives. */
  #release: ((outcome: JobOutcome) => void) | undefined;
  #fail: ((error: unknown) => void) | undefined;

  constructor(
    host: ExtensionHost,
    records: TaskRecords,
    resultWrites: ResultWrites,
    lease: Lease,
    { call: stored, steps, tool, view }: Runnable,
    place: Place,
  ) {
    const { task } = lease;
    this.#host = host;
    this.#records = records;
    this.#resultWrites = resultWrites;
    this.#lease = lease;
    this.#tool = tool;
    this.#place = place;
    this.#owner = holderKey(stored.auth);
    this.#status = new StatusWriter(task.statusMessage, task.activeAt, async () => {
      if (!this.#pause)
        await lease.saveProgress(withProgress(lease.task, this.#status.message, this.#status.activeAt));
    });
    lease.onLost = () => void this.#stopAfterLoss();
    const work = storedWork(task.taskId, stored, host.log);
    this.#stored = stored;
    this.#log = work.log;
    this.#call = host.createRun({
      ...work,
      tool,
      view,
      spanName: `task ${tool.name}`,
      resultTtlMs: lease.task.ttlMs,
      journal: { ...task.journal, steps },
      replays: !lease.runsOnce,
      onPause: (asked) => this.#paused(asked),
      onReplay: (finished) => void (this.#allowingRerun = this.#allowRerun(new Map(finished))),
      steps: { find: () => this.#beginStep(), save: (key, json) => this.#saveStep(key, json) },
      onProgress: (progress, total, message) => {
        const count = total === undefined ? `${progress}` : `${progress} of ${total}`;
        this.#status.report((message || count).slice(0, MESSAGE_LENGTH));
      },
      onEnd: (end) => this.#ended(end),
    });
    this.#charge = budget.charge(this.#owner, this.#call.bytes);
  }

  /** Rejects if the store cannot be reached. */
  run(): Promise<JobOutcome> {
    const outcome = new Promise<JobOutcome>((resolve, reject) => {
      this.#release = resolve;
      this.#fail = reject;
      this.#handler = this.#call.start().then(() => {
        if (this.#isUnwanted && this.#call.abortReason) resolve('done');
      });
      this.#watchExpiry();
    });
    return outcome.finally(() => {
      clearTimeout(this.#expiry);
      this.#charge.release();
    });
  }

  /** A paused run looks for its answers. */
  wake(): void {
    // After a failure, the job that the last answer has queued wakes it again.
    this.#pause?.wake().catch((err: unknown) => this.#log.debug({ err }, 'Could not resume a task.'));
  }

  /**
   * The server has begun to shut down. A task that may run again is left to another worker as soon as no step is
   * under way, and then this resolves when the handler has returned.
   */
  async drain(): Promise<void> {
    this.#isDraining = true;
    if (this.#records.replicas.isInMemory) {
      // No other replica could take the answer.
      if (this.#pause) await this.shutDown();
    } else if (!this.#lease.runsOnce && (await this.#call.stopBetweenSteps())) {
      this.abandon(SHUT_DOWN, ELSEWHERE);
      await this.#handler;
    }
  }

  /** Ends a task that may not run again, and resolves when that is stored. */
  async shutDown(): Promise<void> {
    if (!this.#lease.runsOnce) return;
    this.#call.interrupt(interrupted('the server shut down'));
    await this.#storing;
  }

  /** Aborts the handler and discards its outcome. It keeps its place in the worker until it has returned. */
  abort(reason: string): void {
    this.#isUnwanted = true;
    this.#call.cancel(reason);
  }

  /** Aborts the handler, and does not wait for it. */
  abandon(reason: string, outcome: JobOutcome): void {
    this.abort(reason);
    this.#release?.(outcome);
  }

  /** The end of the call decides, and not that of its handler, which may be stuck in a retry loop. */
  #ended(end: RunEnd): void {
    // A result may have to wait for the store, and does so outside the heap. This throws unless it is JSON.
    const json = end.type === 'result' ? Buffer.from(encodeEnding(end.result)) : undefined;
    this.#status.stop();
    if (end.type === 'stopped') this.#release?.(ELSEWHERE);
    else if (end.type === 'questions') {
      const statusMessage = this.#status.message;
      this.#store((task) => withQuestions({ ...task, statusMessage }, end));
    } else if (end.type === 'result') {
      this.#resultBytes = json!.length;
      this.#store(endingWith(json!), end.outcome);
    }
  }

  #store(transition: Transition, outcome?: CallOutcome): void {
    this.#storing = this.#finish(transition, outcome).then(() => this.#release?.('done'), this.#fail);
  }

  #paused(asked: Asked): void {
    const [lease, status] = [this.#lease, this.#status];
    const write = lease.pause(
      withQuestions({ ...lease.task, statusMessage: status.message }, asked),
      this.#owner,
    );
    const stored = this.#persist(write).catch((error: unknown) =>
      this.#interruptIfFull('its questions', error),
    );
    const onResume = (): void => {
      this.#pause = undefined;
      status.activeAt = lease.task.activeAt;
      if (status.message !== lease.task.statusMessage) status.report();
    };
    const run = { call: this.#call, lease, place: this.#place, charge: this.#charge };
    this.#pause = new TaskPause({ ...run, onResume, recheck: () => this.#recheck() }, stored);
    if (this.#isDraining) void this.drain();
    this.wake();
  }

  async #recheck(): Promise<StoredCall | undefined> {
    const caller = await this.#host.callers.recheck(this.#stored);
    return caller && (caller === this.#stored || mayRun(this.#tool.item, caller)) ? caller : undefined;
  }

  async #allowRerun(finished: ReadonlyMap<string, string>): Promise<void> {
    try {
      await this.#persist(() => this.#lease.allowRerun(finished, this.#owner));
    } catch (error) {
      this.#interruptIfFull('the results of its earlier calls', error);
    }
    if (this.#isDraining) void this.drain();
  }

  /** Any other error has come from a run that was aborted already. */
  #interruptIfFull(what: string, error: unknown): void {
    if (error instanceof NoRoomError) this.#call.interrupt(noRoom(what, error));
  }

  /** The journal has every finished step, since no other run can store one while the lease lasts. */
  async #beginStep(): Promise<undefined> {
    await this.#allowingRerun;
    if (!(await this.#persist(() => this.#lease.confirm()))) await this.#stopAfterLoss();
    if (this.#call.abortReason) throw this.#call.abortReason;
  }

  /** A step that does not fit ends the task, since a handler that caught the error might run the step again. */
  async #saveStep(key: string, json: string): Promise<string> {
    try {
      if (!(await this.#persist(() => this.#lease.saveStep(key, json, this.#owner)))) {
        await this.#stopAfterLoss();
        throw this.#call.abortReason ?? new Error(CANCELLED);
      }
    } catch (error) {
      this.#interruptIfFull(`the value of its step ${quote(key)}`, error);
      throw error;
    }
    this.#status.report();
    return json;
  }

  /** Stores the round's outcome, or the failure of a task whose result or questions do not fit. */
  async #finish(transition: Transition, outcome: CallOutcome | undefined): Promise<void> {
    const lease = this.#lease;
    const write = (): Promise<boolean> => lease.release(transition(lease.task), this.#owner);
    await this.#allowingRerun;
    try {
      // Without this, the next run would take the task for one that has never run.
      if (!outcome && lease.runsOnce) return this.#release?.(SOON);
      const isStored = await this.#persist(() => this.#resultWrites.run(this.#resultBytes, write));
      if (isStored && outcome) this.#report(outcome);
    } catch (error) {
      if (!(error instanceof NoRoomError)) throw error;
      const message = noRoom(this.#resultBytes > 0 ? 'its result' : 'its questions', error);
      this.#log.error({ tool: this.#tool.name }, message);
      const ending = endingOf(internalError(message));
      if (await this.#persist(() => lease.release(ended(lease.task, ending)))) this.#report('internal_error');
    }
  }

  /** The task's state says why the lease has gone, which the handler is told. */
  #stopAfterLoss(): Promise<void> {
    const moved = (): void =>
      this.abandon(
        this.#lease.runsOnce ? 'The task was interrupted.' : 'The task has moved to another worker.',
        SOON,
      );
    // A run that is storing its outcome ends the lease itself.
    if (this.#call.hasEnded) return Promise.resolve();
    return (this.#loss ??= this.#records.read(this.#lease.task.taskId).then((found) => {
      if (!found) this.abandon(EXPIRED, 'done');
      else if (found.task.status === 'cancelled') this.abort(CANCELLED);
      else moved();
    }, moved));
  }

  #watchExpiry(): void {
    const { task } = this.#lease;
    // A paused run stores no progress, and its client's answers count in place of that.
    const leftMs = expiresIn(this.#pause ? task : { activeAt: this.#status.activeAt, ttlMs: task.ttlMs });
    if (leftMs > 0) {
      this.#expiry = startTimer(leftMs, () => this.#watchExpiry()).unref();
      return;
    }
    if (!this.#pause) {
      this.#log.warn(
        { tool: this.#tool.name },
        'A task expired while it ran. Have its handler report progress, or give its tool a longer ttlMs.',
      );
    }
    if (!this.#call.hasEnded) this.#report('timeout');
    this.abandon(EXPIRED, 'done');
  }

  #report(outcome: CallOutcome): void {
    reportTask(this.#host, this.#lease.task, this.#stored, outcome);
  }

  /** Tries until the store is back, since work that is not stored would be done again. */
  async #persist<T>(write: () => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await write();
      } catch (error) {
        if (this.#isUnwanted || error instanceof NoRoomError) throw error;
        await backOff(failures);
      }
    }
  }
}

/** Apart from its caller, whose closures would keep the result on the heap. */
function endingWith(json: Buffer): Transition {
  return (task) => ended(task, JSON.parse(json.toString()) as TaskEnding);
}
