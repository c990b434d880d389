import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Entry } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import type { CatalogView } from '../catalog/view.js';
import type { ExtensionHost } from '../extensions/extension.js';
import { ErrorCode, McpError } from '../protocol/errors.js';
import { InFlight } from '../support/in-flight.js';
import { quote } from '../support/json.js';
import { startTimer, waitAtMost } from '../support/timers.js';
import type { TaskRecords, TaskWork } from './task-records.js';
import { SHUT_DOWN, TaskRun } from './task-run.js';
import { ended, endingOf, expiresIn, withAnswers, type OpenTask, type TaskState } from './task-state.js';
import type { JobConsumer, JobOutcome, TaskJob } from './task-store.js';

/** A task fails once this many runs in a row have died with their worker and finished no step. */
const MAX_ATTEMPTS = 4;
/** In a rolling deploy only some workers have a new tool. The others pass its task on, for five minutes or so. */
const MAX_PASSES = 600;

/** A job from the moment that it is taken, since a task can be cancelled before its run exists. */
interface Slot {
  readonly taskId: string;
  run?: TaskRun;
  stopReason?: string;
  isLastAttempt?: boolean;
}

/** Takes jobs from the queue and runs them, from the start of a server to its drain. */
export class TaskWorker {
  readonly #parts: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #slots = new InFlight<Slot>();
  readonly #consumer: JobConsumer | undefined;
  #isDraining = false;

  constructor(parts: ExtensionHost, records: TaskRecords, concurrency: number) {
    this.#parts = parts;
    this.#records = records;
    this.#consumer = records.store.work((job, lost) => this.#handle(job, lost), concurrency);
  }

  get taskIds(): string[] {
    return [...this.#slots].map(({ taskId }) => taskId);
  }

  /** The task is over, so its handler has nothing left to do. */
  stop(taskId: string): void {
    for (const slot of this.#slots) {
      if (slot.taskId !== taskId) continue;
      slot.stopReason = 'The task was cancelled.';
      slot.run?.abort(slot.stopReason);
    }
  }

  /** Gives running tasks `drainMs` to finish, or to be handed over to another worker. */
  async drain(drainMs: number): Promise<void> {
    this.#isDraining = true;
    this.#consumer?.pause();
    const moving = this.#records.store.isShared
      ? [...this.#slots].flatMap(({ run }) => run?.handOver() ?? [])
      : [];
    const drained = Promise.all([this.#slots.emptied(drainMs), ...moving]);
    await waitAtMost(drainMs, (resolve) => void drained.then(resolve));
    for (const { run } of this.#slots) run?.abandon(SHUT_DOWN, 'elsewhere');
    // Lets aborted handlers run their `finally` while the lifespan's resources are still there.
    await nextTurn();
    await this.#consumer?.close();
  }

  async #handle(job: TaskJob, lost: AbortSignal | undefined): Promise<JobOutcome> {
    if (this.#isDraining) return 'elsewhere';
    const slot: Slot = { taskId: job.taskId };
    this.#slots.add(slot);
    try {
      return await this.#attempt(job, slot, lost);
    } catch (err) {
      this.#parts.log.warn(
        { err, taskId: job.taskId },
        'A task could not be read or stored. It will be tried again.',
      );
      return 'later';
    } finally {
      this.#slots.delete(slot);
    }
  }

  async #attempt(job: TaskJob, slot: Slot, lost: AbortSignal | undefined): Promise<JobOutcome> {
    const work = await this.#records.readWork(job.taskId);
    if (!work) return 'done';
    const { name, auth, sourceId, sourceKeys } = work.call;
    const view = this.#parts.catalog.viewFor(auth, sourceKeys);
    const tool = (await view.section(sourceId))?.tools.get(name);

    let mayRun = false;
    const task = await this.#records.change(job.taskId, (stored) => {
      mayRun = false;
      if (stored.journal.rounds !== job.round) return stored;
      const answered = withAnswers(stored, job.answers ?? {});
      if (!tool) return this.#pass(answered, work);
      const next = this.#begin(answered, work, slot);
      mayRun = next !== undefined;
      return next ?? answered;
    });
    if (task?.status !== 'working' || task.journal.rounds !== job.round) return 'done';
    // A job that is put off tends to come back to the same worker, and one that never is would spin.
    if (!tool) return task.passes % 2 === 1 ? 'elsewhere' : 'later';
    if (!mayRun) return 'later';

    const outcome = this.#isDraining ? 'elsewhere' : await this.#run(task, work, tool, view, slot, lost);
    if (outcome === 'elsewhere') {
      await this.#records.change(task.taskId, (stored) => ({ ...stored, attempts: task.attempts - 1 }));
    }
    return outcome;
  }

  /** Counts the run before it starts, since one that kills its worker cannot. Gives nothing if it must wait. */
  #begin(task: OpenTask, { call, steps }: TaskWork, slot: Slot): TaskState | undefined {
    const attempts = (steps.length > task.stepCount ? 0 : task.attempts) + 1;
    if (attempts > MAX_ATTEMPTS) {
      return this.#fail(
        task,
        `The task's worker died ${MAX_ATTEMPTS} times in a row while it ran ${quote(call.name)}. ` +
          'Check whether these arguments crash the process or block its event loop.',
      );
    }
    // Tasks that ran beside a deadly one have died as often as it has, so last attempts do not share a worker.
    if (attempts === MAX_ATTEMPTS) {
      if ([...this.#slots].some((other) => other !== slot && other.isLastAttempt)) return undefined;
      slot.isLastAttempt = true;
    }
    return { ...task, attempts, stepCount: steps.length };
  }

  #pass(task: OpenTask, { call }: TaskWork): TaskState {
    if (this.#records.store.isShared && task.passes < MAX_PASSES) return { ...task, passes: task.passes + 1 };
    return this.#fail(task, `No worker has the tool ${quote(call.name)} any more. List the tools again.`);
  }

  #fail(task: OpenTask, message: string): TaskState {
    this.#parts.log.error({ taskId: task.taskId }, message);
    return ended(task, endingOf(new McpError(ErrorCode.InternalError, message)));
  }

  async #run(
    task: OpenTask,
    work: TaskWork,
    tool: Entry<Tool>,
    view: CatalogView,
    slot: Slot,
    lost: AbortSignal | undefined,
  ): Promise<JobOutcome> {
    const run = (slot.run = new TaskRun(this.#parts, this.#records, task, work));
    if (slot.stopReason) run.abort(slot.stopReason);
    if (lost?.aborted) return 'later';
    lost?.addEventListener('abort', () => run.abandon('The task has moved to another worker.', 'later'));
    const expiry = startTimer(expiresIn(task), () => {
      this.#parts.log.warn(
        { taskId: task.taskId, tool: tool.name },
        'A task expired while it ran. Give its tool a longer ttlMs.',
      );
      run.abandon('The task expired.', 'done');
    });
    try {
      return await run.run(tool, view);
    } finally {
      clearTimeout(expiry);
    }
  }
}
