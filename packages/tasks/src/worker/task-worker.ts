import { setImmediate as nextTurn } from 'node:timers/promises';
import { ErrorCode, InFlight, McpError, quote, startTimer, waitAtMost, type ExtensionHost } from '#core';
import { argumentsFor } from '../argument-reading.js';
import { ResultWrites } from './result-writes.js';
import { RetrySchedule } from './retry-schedule.js';
import { mayRun, taskToolOf } from '../task-access.js';
import type { TaskRecords, TaskWork } from '../store/task-records.js';
import { SHUT_DOWN, SOON, TaskRun, type Runnable } from './task-run.js';
import {
  ended,
  endingOf,
  expiresIn,
  withAnswers,
  type OpenTask,
  type TaskState,
} from '../store/task-state.js';
import type { JobConsumer, JobOutcome, TaskJob } from '../store/task-store.js';

/** A task fails once this many runs in a row have died with their worker and finished no step. */
const MAX_ATTEMPTS = 4;
/** In a rolling deploy only some workers can run a task. The others pass it on, for this long. */
const MAX_PASSING_MS = 5 * 60_000;
/** A worker of release 0.1.0 passes a task on twice a second, and measures the same time by this count. */
const MAX_PASSES = 600;
/** A warning is not repeated for this long, however many tasks it concerns. */
const QUIET_MS = 10 * 60_000;

/** A job from the moment that it is taken, since a task can be cancelled before its run exists. */
interface Slot {
  readonly taskId: string;
  run?: TaskRun;
  stopReason?: string;
  isLastAttempt?: boolean;
}

/** Why this worker cannot run a task: what it logs, and what the task fails with if no other worker can. */
interface Obstacle {
  readonly warning: string;
  readonly failure: string;
}

/** Takes jobs from the queue and runs them, from the start of a server to its drain. */
export class TaskWorker {
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #slots = new InFlight<Slot>();
  readonly #consumer: JobConsumer | undefined;
  readonly #retries = new RetrySchedule();
  readonly #resultWrites = new ResultWrites();
  readonly #recentWarnings = new Set<string>();
  #isDraining = false;

  constructor(host: ExtensionHost, records: TaskRecords, concurrency: number) {
    this.#host = host;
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
      this.#warn(
        { err, taskId: job.taskId },
        "A task could not be read or stored, its caller could not be rechecked, or its tool's source did not load. It will be tried again.",
      );
      return { retryInMs: this.#retries.next() };
    } finally {
      this.#slots.delete(slot);
    }
  }

  async #attempt(job: TaskJob, slot: Slot, lost: AbortSignal | undefined): Promise<JobOutcome> {
    const work = await this.#records.readWork(job.taskId);
    if (!work) return 'done';
    const call = await this.#host.callers.recheck(work.call);
    if (!call) return this.#deny(job);
    const found = await this.#match({ ...work, call });
    if ('failure' in found) return this.#pass(job, found);
    if (call !== work.call && !mayRun(found.tool.item, call)) return this.#deny(job);

    let hasTurn = false;
    const task = await this.#advance(job, (answered) => {
      const next = this.#begin(answered, found, slot);
      hasTurn = next !== undefined;
      return next ?? answered;
    });
    if (!task) return 'done';
    if (!hasTurn) return SOON;

    const outcome = this.#isDraining ? 'elsewhere' : await this.#run(task, found, slot, lost);
    if (outcome === 'elsewhere') {
      await this.#records.change(task.taskId, (stored) => ({ ...stored, attempts: task.attempts - 1 }));
    }
    return outcome;
  }

  /** Finds the task's tool. Access was judged when the task was made, with claims that a worker may lack. */
  async #match({ call, steps }: TaskWork): Promise<Runnable | Obstacle> {
    const name = quote(call.name);
    const view = this.#host.catalog.viewFor(call.auth, call.sourceKeys);
    const tool = (await view.section(call.sourceId))?.tools.get(call.name);
    if (!tool) {
      return {
        warning: `This worker lacks the tool ${name}, so it leaves its tasks to other workers.`,
        failure: `No worker has the tool ${name} any more. List the tools again.`,
      };
    }
    const { lenientArguments } = tool.namespace.server.settings;
    const read = await argumentsFor(tool.item.input, call.arguments, call.reading, lenientArguments);
    if (read.problem === undefined) return { tool, view, call: { ...call, arguments: read.args }, steps };
    return {
      warning: `This worker leaves some tasks of the tool ${name} to other workers, since ${read.problem}.`,
      failure: `The tool ${name} has changed since this task was made: ${read.problem}. List the tools again.`,
    };
  }

  /** Records the job's answers, and applies `next` if the task then needs a run. Gives it if it still does. */
  async #advance(
    { taskId, round, answers = {} }: TaskJob,
    next: (task: OpenTask) => TaskState | Promise<TaskState>,
  ): Promise<OpenTask | undefined> {
    const task = await this.#records.change(taskId, (stored) => {
      if (stored.journal.rounds !== round) return stored;
      const answered = withAnswers(stored, answers);
      return answered.status === 'working' ? next(answered) : answered;
    });
    return task?.status === 'working' && task.journal.rounds === round ? task : undefined;
  }

  /** Counts the run before it starts, since one that kills its worker cannot. Gives nothing if it must wait. */
  #begin(task: OpenTask, { tool, steps }: Runnable, slot: Slot): TaskState | undefined {
    const attempts = (steps.length > task.stepCount ? 0 : task.attempts) + 1;
    if (attempts > MAX_ATTEMPTS) {
      return this.#fail(
        task,
        `The task's worker died ${MAX_ATTEMPTS} times in a row while it ran ${quote(tool.name)}. ` +
          'Check whether these arguments crash the process or block its event loop.',
      );
    }
    // A task that crashes its worker takes the others there along. So that it cannot use up their last
    // attempt too, a worker runs only one last attempt at a time.
    if (attempts === MAX_ATTEMPTS) {
      if ([...this.#slots].some((other) => other !== slot && other.isLastAttempt)) return undefined;
      slot.isLastAttempt = true;
    }
    return { ...task, tool: task.tool ?? taskToolOf(tool), attempts, stepCount: steps.length, passes: 0 };
  }

  /** Leaves a task to other workers, or fails it once they have all had their time. */
  async #pass(job: TaskJob, { warning, failure }: Obstacle): Promise<JobOutcome> {
    const { store } = this.#records;
    const task = await this.#advance(job, async (open) => {
      const passedAt = (open.passes > 0 ? open.passedAt : undefined) ?? Date.now();
      const isOverdue = Date.now() - passedAt >= MAX_PASSING_MS || open.passes >= MAX_PASSES;
      if (!store.isShared || (isOverdue && !(await store.hasBusyWorker()))) return this.#fail(open, failure);
      return { ...open, passes: open.passes + 1, passedAt };
    });
    if (!task) return 'done';
    this.#warn({ taskId: task.taskId }, `${warning} They fail if none takes them within five minutes.`);
    const waitedMs = Date.now() - task.passedAt!;
    const leftMs = MAX_PASSING_MS - waitedMs;
    return { retryInMs: Math.min(this.#retries.next(waitedMs), leftMs > 0 ? leftMs : Infinity) };
  }

  async #deny(job: TaskJob): Promise<JobOutcome> {
    const message = 'The task was stopped, because its caller no longer has access. Sign in again.';
    await this.#advance(job, (task) =>
      ended(task, endingOf(new McpError(ErrorCode.InvalidRequest, message))),
    );
    return 'done';
  }

  #fail(task: OpenTask, message: string): TaskState {
    this.#host.log.error({ taskId: task.taskId }, message);
    return ended(task, endingOf(new McpError(ErrorCode.InternalError, message)));
  }

  #warn(fields: object, message: string): void {
    if (this.#recentWarnings.has(message)) return;
    this.#recentWarnings.add(message);
    startTimer(QUIET_MS, () => this.#recentWarnings.delete(message)).unref();
    this.#host.log.warn(fields, message);
  }

  async #run(
    task: OpenTask,
    runnable: Runnable,
    slot: Slot,
    lost: AbortSignal | undefined,
  ): Promise<JobOutcome> {
    const run = (slot.run = new TaskRun(this.#host, this.#records, this.#resultWrites, task, runnable));
    if (slot.stopReason) run.abort(slot.stopReason);
    if (lost?.aborted) return SOON;
    lost?.addEventListener('abort', () => run.giveUp());
    const expiry = startTimer(expiresIn(task), () => {
      this.#host.log.warn(
        { taskId: task.taskId, tool: runnable.tool.name },
        'A task expired while it ran. Give its tool a longer ttlMs.',
      );
      run.abandon('The task expired.', 'done');
    });
    try {
      return await run.run();
    } finally {
      clearTimeout(expiry);
    }
  }
}
