import { setTimeout as delay } from 'node:timers/promises';
import {
  Journal,
  runTool,
  toCallResult,
  type Call,
  type CatalogView,
  type Delivery,
  type Ending,
  type Entry,
  type ExtensionHost,
  type JsonObject,
  type McpError,
  type Method,
  type OpenQuestion,
  type Frame,
  type Tool,
  type ToolHooks,
} from '#core';
import type { ResultWrites } from './result-writes.js';
import { retryDelayMs, StatusWriter } from './status-writer.js';
import { TaskCall } from './task-call.js';
import type { TaskRecords, TaskWork, Transition } from '../store/task-records.js';
import { inOwnTurn, TaskRound } from './task-round.js';
import {
  encodeEnding,
  ended,
  endingOf,
  isOpen,
  withMessage,
  withQuestions,
  type Ending as TaskEnding,
  type OpenTask,
} from '../store/task-state.js';
import { NoRoomError, type JobOutcome } from '../store/task-store.js';

export const SHUT_DOWN = 'The server shut down.';
export const SOON: JobOutcome = { retryInMs: 1000 };
/** A worker loses a task only after a silence, which is far longer than this. */
const TRUSTED_MS = 500;
const ASKED: JsonObject = Object.freeze({ resultType: 'input_required' });

/** A task's work, with the tool that this worker has found for it. */
export interface Runnable extends TaskWork {
  readonly tool: Entry<Tool>;
  readonly view: CatalogView;
}

/** One round of a task on this worker: replays the handler, and stores its steps, progress and outcome. */
export class TaskRun implements Delivery {
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #resultWrites: ResultWrites;
  readonly #task: OpenTask;
  readonly #tool: Entry<Tool>;
  readonly #status = new StatusWriter((message) => this.#change((task) => withMessage(task, message)));
  readonly #call: TaskCall;
  readonly #frame: TaskRound;
  /** Settles when the handler has returned. */
  #handler: Promise<void> | undefined;
  /** What the round's outcome does to the task. */
  #transition: Transition | undefined;
  #resultBytes = 0;
  #hasReturned = false;
  #isUnwanted = false;
  /** When this was last known to be the task's newest run. */
  #confirmedAt = Date.now();
  #release: ((outcome: JobOutcome) => void) | undefined;

  constructor(
    host: ExtensionHost,
    records: TaskRecords,
    resultWrites: ResultWrites,
    task: OpenTask,
    { call: stored, steps, tool, view }: Runnable,
  ) {
    this.#host = host;
    this.#records = records;
    this.#resultWrites = resultWrites;
    this.#task = task;
    this.#tool = tool;
    const call = new TaskCall(task.taskId, stored, host.log, this, this.#status);
    call.journal = new Journal({ ...task.journal, steps });
    call.stepStore = {
      find: (key) => this.#findStep(key),
      save: (key, json) => this.#storeStep(() => records.saveStep(task, key, json)),
    };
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
    return new Promise((resolve, reject) => {
      this.#release = resolve;
      // The end of the call decides, since a handler that is stuck in a retry loop never returns.
      call.onEnd(() => {
        this.#status.stop();
        const transition = this.#transition;
        if (transition) this.#finish(transition).then(() => resolve('done'), reject);
      });
      this.#handler = dispatcher.runInBackground(this.#frame, method, `task ${tool.name}`).then(() => {
        if (call.outcome === 'cancelled') resolve(this.#isUnwanted ? 'done' : 'elsewhere');
      });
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
    if (this.#frame.wasCutShort) return this.abandon(SHUT_DOWN, 'elsewhere');
    if (call.journal.steps.size === 0) return;
    this.abandon(SHUT_DOWN, 'elsewhere');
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
    const statusMessage = this.#status.newest ?? this.#task.statusMessage;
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

  /** Another worker has the task now. */
  giveUp(): void {
    this.abandon('The task has moved to another worker.', SOON);
  }

  async #runHandler(frame: Frame): Promise<JsonObject> {
    const { item } = this.#tool;
    const value = await item.callHandler(frame);
    this.#hasReturned = true;
    return toCallResult(await inOwnTurn(value), item, frame);
  }

  /** A worker that was frozen may have lost the task, and hears of that only when it next renews its lock. */
  async #findStep(key: string): Promise<string | undefined> {
    const json = await this.#storeStep(() => this.#records.findStep(this.#task.taskId, key));
    if (json !== undefined) return json;
    if (Date.now() - this.#confirmedAt > TRUSTED_MS && (await this.#isOvertaken())) this.giveUp();
    if (this.#call.abortReason) throw this.#call.abortReason;
    return undefined;
  }

  /** Each run that begins changes one of these counts. */
  async #isOvertaken(): Promise<boolean> {
    const { taskId, attempts, stepCount } = this.#task;
    this.#confirmedAt = Date.now();
    const task = await this.#persist(() => this.#records.read(taskId));
    return task !== undefined && isOpen(task) && (task.attempts !== attempts || task.stepCount !== stepCount);
  }

  /** A step that does not fit ends the task, since a handler that caught the error might run the step again. */
  async #storeStep<T>(write: () => Promise<T>): Promise<T> {
    try {
      return await this.#persist(write);
    } catch (error) {
      if (error instanceof NoRoomError) this.#call.interrupt(error.message);
      throw error;
    }
  }

  /** Stores the round's outcome, or the failure of a task whose result or questions do not fit. */
  async #finish(transition: Transition): Promise<void> {
    try {
      await this.#persist(() => this.#resultWrites.run(this.#resultBytes, () => this.#change(transition)));
    } catch (error) {
      if (!(error instanceof NoRoomError)) throw error;
      this.#call.exchange.log.error({ tool: this.#tool.name }, error.message);
      await this.#change((task) => ended(task, endingOf(error)));
    }
  }

  /** Changes the task unless another run has finished this round. */
  async #change(transition: Transition): Promise<void> {
    const { taskId, journal } = this.#task;
    await this.#records.change(taskId, (task) =>
      task.journal.rounds === journal.rounds ? transition(task) : task,
    );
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
