import { setTimeout as delay } from 'node:timers/promises';
import type { Entry } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import type { CatalogView } from '../catalog/view.js';
import type { Call, Delivery, Ending } from '../context/call.js';
import type { Method } from '../context/method.js';
import type { ExtensionHost } from '../extensions/extension.js';
import { Journal } from '../input/journal.js';
import type { OpenQuestion } from '../input/replay.js';
import { runTool } from '../methods/tools.js';
import type { McpError } from '../protocol/errors.js';
import type { JsonObject } from '../support/json.js';
import { StatusWriter } from './status-writer.js';
import { TaskCall } from './task-call.js';
import type { TaskRecords, TaskWork, Transition } from './task-records.js';
import { TaskRound } from './task-round.js';
import { ended, endingOf, withMessage, withQuestions, type OpenTask } from './task-state.js';
import type { JobOutcome } from './task-store.js';

export const SHUT_DOWN = 'The server shut down.';
const STORE_RETRY_MS = 250;
const ASKED: JsonObject = Object.freeze({ resultType: 'input_required' });

/** One round of a task on this worker: replays the handler, and stores its steps, progress and outcome. */
export class TaskRun implements Delivery {
  readonly #parts: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #task: OpenTask;
  readonly #status = new StatusWriter((message) => this.#change((task) => withMessage(task, message)));
  readonly #call: TaskCall;
  readonly #round: TaskRound;
  /** Settles when the handler has returned. */
  #handler: Promise<void> | undefined;
  /** What the round's outcome does to the task. */
  #transition: Transition | undefined;
  #isUnwanted = false;
  #release: ((outcome: JobOutcome) => void) | undefined;

  constructor(parts: ExtensionHost, records: TaskRecords, task: OpenTask, { call: stored, steps }: TaskWork) {
    this.#parts = parts;
    this.#records = records;
    this.#task = task;
    const call = new TaskCall(task.taskId, stored, parts.log, this, this.#status);
    call.journal = new Journal({ ...task.journal, steps });
    call.stepStore = {
      find: async () => undefined,
      save: (key, json) => this.#persist(() => records.saveStep(task.taskId, key, json)),
    };
    this.#call = call;
    this.#round = new TaskRound(call, parts.services);
  }

  /** Rejects if the store cannot be reached. */
  run(tool: Entry<Tool>, view: CatalogView): Promise<JobOutcome> {
    const { dispatcher, catalog } = this.#parts;
    const call = this.#call;
    catalog.setView(this.#round, view);
    this.#round.tool = tool;
    const method: Method = { serve: (round) => runTool(tool, round) };
    return new Promise((resolve, reject) => {
      this.#release = resolve;
      // A round that gives up on its handler ends the call itself, and never settles.
      call.onEnd(() => {
        this.#status.stop();
        const transition = this.#transition;
        if (transition) this.#persist(() => this.#change(transition)).then(() => resolve('done'), reject);
      });
      this.#handler = dispatcher.runInBackground(this.#round, method, `task ${tool.name}`).then(() => {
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
    await this.#round.leave();
    if (call.outcome || this.#round.isUnwinding) return;
    if (this.#round.wasCutShort) return this.abandon(SHUT_DOWN, 'elsewhere');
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
    if (this.#round.wasCutShort) {
      await this.#round.leave();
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
    const final = endingOf(ending as McpError | JsonObject);
    this.#transition = (task) => ended(task, final);
  }

  errorCode(error: McpError): number {
    return error.code;
  }

  /** Changes the task unless another run has finished this round. */
  async #change(transition: Transition): Promise<void> {
    const { taskId, journal } = this.#task;
    await this.#records.change(taskId, (task) =>
      task.journal.rounds === journal.rounds ? transition(task) : task,
    );
  }

  /** The work is done and would be repeated if it were lost, so an outage is sat out. */
  async #persist<T>(write: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await write();
      } catch (error) {
        if (this.#isUnwanted) throw error;
        await delay(STORE_RETRY_MS);
      }
    }
  }
}
