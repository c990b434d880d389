import { setTimeout as delay } from 'node:timers/promises';
import {
  budget,
  ErrorCode,
  holderKey,
  Journal,
  McpError,
  NoRoomError,
  quote,
  sizeOf,
  startTimer,
  type JobOutcome,
  runTool,
  toCallResult,
  type Call,
  type Delivery,
  type Ending,
  type Entry,
  type ExtensionHost,
  type JsonObject,
  type Method,
  type OpenQuestion,
  type Frame,
  type Tool,
  type ToolHooks,
} from '#core';
import type { ResultWrites } from './result-writes.js';
import { retryDelayMs, StatusWriter } from './status-writer.js';
import { TaskCall } from './task-call.js';
import type { TaskRecords } from '../store/task-records.js';
import type { Lease } from './lease.js';
import type { Runnable } from './prepare-run.js';
import { inOwnTurn, TaskRound } from './task-round.js';
import {
  encodeEnding,
  ended,
  endingOf,
  expiresIn,
  withProgress,
  withQuestions,
  type Ending as TaskEnding,
  type OpenTask,
  type TaskState,
} from '../store/task-state.js';

export const SHUT_DOWN = 'The server shut down.';
export const CANCELLED = 'The task was cancelled.';
const EXPIRED = 'The task expired.';
export const SOON: JobOutcome = { retryInMs: 1000 };
export const ELSEWHERE: JobOutcome = { retryInMs: 0 };
const ASKED: JsonObject = Object.freeze({ resultType: 'input_required' });

type Transition = (task: OpenTask) => TaskState;

/** One round of a task on this worker: replays the handler, and stores its steps, progress and outcome. */
export class TaskRun implements Delivery {
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #resultWrites: ResultWrites;
  readonly #lease: Lease;
  readonly #tool: Entry<Tool>;
  /** Whose quota its steps and its outcome count towards. */
  readonly #owner: string;
  readonly #status: StatusWriter;
  readonly #call: TaskCall;
  readonly #frame: TaskRound;
  /** Settles when the handler has returned. */
  #handler: Promise<void> | undefined;
  /** What the round's outcome does to the task. */
  #transition: Transition | undefined;
  #resultBytes = 0;
  #hasReturned = false;
  #isUnwanted = false;
  #expiry: NodeJS.Timeout | undefined;
  /** Settles when a run that has lost its lease has been aborted. */
  #loss: Promise<void> | undefined;
  #release: ((outcome: JobOutcome) => void) | undefined;

  constructor(
    host: ExtensionHost,
    records: TaskRecords,
    resultWrites: ResultWrites,
    lease: Lease,
    { call: stored, steps, tool, view }: Runnable,
  ) {
    const { task } = lease;
    this.#host = host;
    this.#records = records;
    this.#resultWrites = resultWrites;
    this.#lease = lease;
    this.#tool = tool;
    this.#owner = holderKey(stored.auth);
    this.#status = new StatusWriter(task.statusMessage, task.activeAt, () =>
      lease.saveProgress(withProgress(lease.task, this.#status.message, this.#status.activeAt)),
    );
    lease.onLost = () => void this.#stopAfterLoss();
    const call = new TaskCall(task.taskId, stored, host.log, this, this.#status);
    call.journal = new Journal({ ...task.journal, steps });
    call.stepStore = { find: () => this.#beginStep(), save: (key, json) => this.#saveStep(key, json) };
    this.#call = call;
    this.#frame = new TaskRound(call, host.services);
    this.#frame.tool = tool;
    this.#frame.view = view;
  }

  /** Rejects if the store cannot be reached. */
  run(): Promise<JobOutcome> {
    const { dispatcher } = this.#host;
    const call = this.#call;
    const tool = this.#tool;
    const hooks: ToolHooks = { aroundToolCall: (_tool, frame) => () => this.#runHandler(frame) };
    const method: Method = { serve: (frame) => runTool(tool, frame, [hooks], true) };
    const charge = budget.charge(this.#owner, sizeOf(call.request.params));
    const outcome = new Promise<JobOutcome>((resolve, reject) => {
      this.#release = resolve;
      // The end of the call decides, since a handler that is stuck in a retry loop never returns.
      call.onEnd(() => {
        this.#status.stop();
        const transition = this.#transition;
        if (transition) this.#finish(transition).then(() => resolve('done'), reject);
      });
      this.#handler = dispatcher.runInBackground(this.#frame, method, `task ${tool.name}`).then(() => {
        if (call.outcome === 'cancelled') resolve(this.#isUnwanted ? 'done' : ELSEWHERE);
      });
      this.#watchExpiry();
    });
    return outcome.finally(() => {
      clearTimeout(this.#expiry);
      charge.release();
    });
  }

  /**
   * Leaves the task to another worker as soon as no step is under way, and resolves when the handler has
   * returned. One that has finished no step would have all its work done twice, so it is left to go on.
   */
  async handOver(): Promise<void> {
    const call = this.#call;
    await this.#frame.leave();
    if (call.outcome || this.#hasReturned || this.#frame.isUnwinding) return;
    if (this.#frame.wasCutShort) return this.abandon(SHUT_DOWN, ELSEWHERE);
    if (call.journal.steps.size === 0) return;
    this.abandon(SHUT_DOWN, ELSEWHERE);
    await this.#handler;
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

  async ask(call: Call, questions: ReadonlyMap<string, OpenQuestion>): Promise<JsonObject | undefined> {
    if (this.#frame.wasCutShort) {
      await this.#frame.leave();
      call.end(undefined);
      return undefined;
    }
    const statusMessage = this.#status.message;
    this.#transition = (task) => withQuestions({ ...task, statusMessage }, call.journal, questions);
    return ASKED;
  }

  deliver(_call: Call, ending: Ending): void {
    if (ending === undefined) this.#transition = undefined;
    if (ending === undefined || ending === ASKED) return;
    // It may have to wait for the store, and does so outside the heap.
    const json = Buffer.from(encodeEnding(ending as McpError | JsonObject));
    this.#resultBytes = json.length;
    this.#transition = (task) => ended(task, JSON.parse(json.toString()) as TaskEnding);
  }

  errorCode(error: McpError): number {
    return error.code;
  }

  async #runHandler(frame: Frame): Promise<JsonObject> {
    const { item } = this.#tool;
    const value = await item.callHandler(frame);
    this.#hasReturned = true;
    return toCallResult(await inOwnTurn(value), item, frame);
  }

  /** The journal has every finished step, since no other run can store one while the lease lasts. */
  async #beginStep(): Promise<undefined> {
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
      if (error instanceof NoRoomError)
        this.#call.interrupt(noRoom(`the value of its step ${quote(key)}`, error));
      throw error;
    }
    this.#status.report();
    return json;
  }

  /** Stores the round's outcome, or the failure of a task whose result or questions do not fit. */
  async #finish(transition: Transition): Promise<void> {
    const lease = this.#lease;
    const write = (): Promise<boolean> => lease.release(transition(lease.task), this.#owner);
    try {
      await this.#persist(() => this.#resultWrites.run(this.#resultBytes, write));
    } catch (error) {
      if (!(error instanceof NoRoomError)) throw error;
      const message = noRoom(this.#resultBytes > 0 ? 'its result' : 'its questions', error);
      this.#call.exchange.log.error({ tool: this.#tool.name }, message);
      const ending = endingOf(new McpError(ErrorCode.InternalError, message));
      await this.#persist(() => lease.release(ended(lease.task, ending)));
    }
  }

  /** The task's state says why the lease has gone, which the handler is told. */
  #stopAfterLoss(): Promise<void> {
    const moved = (): void => this.abandon('The task has moved to another worker.', SOON);
    // A run that is storing its outcome ends the lease itself.
    if (this.#call.outcome) return Promise.resolve();
    return (this.#loss ??= this.#records.read(this.#lease.task.taskId).then((found) => {
      if (!found) this.abandon(EXPIRED, 'done');
      else if (found.task.status === 'cancelled') this.abort(CANCELLED);
      else moved();
    }, moved));
  }

  #watchExpiry(): void {
    const leftMs = expiresIn({ activeAt: this.#status.activeAt, ttlMs: this.#lease.task.ttlMs });
    if (leftMs > 0) {
      this.#expiry = startTimer(leftMs, () => this.#watchExpiry());
      return;
    }
    this.#call.exchange.log.warn(
      { tool: this.#tool.name },
      'A task expired while it ran. Have its handler report progress, or give its tool a longer ttlMs.',
    );
    this.abandon(EXPIRED, 'done');
  }

  /** Tries until the store is back, since work that is not stored would be done again. */
  async #persist<T>(write: () => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await write();
      } catch (error) {
        if (this.#isUnwanted || error instanceof NoRoomError) throw error;
        await delay(retryDelayMs(failures));
      }
    }
  }
}

function noRoom(what: string, { bound }: NoRoomError): string {
  return `The task has run, but there is no room for ${what} within ${bound}. What it has done is not undone.`;
}
