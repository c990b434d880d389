import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  ErrorCode,
  InFlight,
  McpError,
  quote,
  startTimer,
  waitAtMost,
  type ExtensionHost,
  type JobOutcome,
  type Queue,
  type QueueWorker,
} from '#core';
import { reportTask } from '../report-task.js';
import type { TaskJob, TaskRecords, TaskWork } from '../store/task-records.js';
import { begun, ended, endingOf, withAnswers, type OpenTask, type TaskState } from '../store/task-state.js';
import { breakIfSilent, Lease, unchanged } from './lease.js';
import { prepareRun, type Obstacle } from './prepare-run.js';
import { ResultWrites } from './result-writes.js';
import { RetrySchedule } from './retry-schedule.js';
import { CANCELLED, ELSEWHERE, SHUT_DOWN, SOON, TaskRun } from './task-run.js';

/** A task fails once this many runs in a row have died with their worker and finished no step. */
const MAX_ATTEMPTS = 4;
/** In a rolling deploy only some workers can run a task. The others pass it on, for this long. */
const MAX_PASSING_MS = 5 * 60_000;
/** After an outage the other workers may take this long to reconnect, and their silence says nothing. */
const RECONNECT_MS = 2500;
/** A record that exists while some worker has lately had no free slot, and so may not have tried every task. */
const BUSY_KEY = 'tasks-busy';
const BUSY_TTL_MS = 60_000;
/** A warning is not repeated for this long, however many tasks it concerns. */
const QUIET_MS = 10 * 60_000;

/** A job from the moment that it is taken, since a task can be cancelled before its run exists. */
interface Slot {
  readonly taskId: string;
  run?: TaskRun;
  isCancelled?: boolean;
  isLastAttempt?: boolean;
}

/** Takes jobs from the queue and runs them, from the start of a server to its drain. */
export class TaskWorker {
  /** When the connection to the store last came back, by `performance.now`. */
  recoveredAt = -Infinity;
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #lockMs: number;
  readonly #concurrency: number;
  readonly #slots = new InFlight<Slot>();
  readonly #jobs: QueueWorker | undefined;
  readonly #retries = new RetrySchedule();
  readonly #resultWrites = new ResultWrites();
  readonly #recentWarnings = new Set<string>();
  readonly #draining = new AbortController();
  #busyMarkedAt = -Infinity;
  readonly #busyTimer = setInterval(() => this.#markIfBusy(), BUSY_TTL_MS / 4).unref();

  constructor(host: ExtensionHost, records: TaskRecords, queue: Queue, concurrency: number) {
    this.#host = host;
    this.#records = records;
    this.#lockMs = queue.lockMs;
    this.#concurrency = concurrency;
    setMaxListeners(0, this.#draining.signal);
    this.#jobs = queue.work((job) => this.#handle(job as TaskJob), concurrency);
  }

  get taskIds(): string[] {
    return [...this.#slots].map(({ taskId }) => taskId);
  }

  /** The task is over, so its handler has nothing left to do. */
  stop(taskId: string): void {
    for (const slot of this.#slots) {
      if (slot.taskId !== taskId) continue;
      slot.isCancelled = true;
      slot.run?.abort(CANCELLED);
    }
  }

  /** Gives running tasks `drainMs` to finish, or to be handed over to another worker. */
  async drain(drainMs: number): Promise<void> {
    this.#draining.abort();
    this.#jobs?.pause();
    clearInterval(this.#busyTimer);
    const movable = this.#records.replicas.isInMemory ? [] : [...this.#slots];
    const drained = Promise.all([
      this.#slots.emptied(drainMs),
      ...movable.flatMap(({ run }) => run?.handOver() ?? []),
    ]);
    await waitAtMost(drainMs, (resolve) => void drained.then(resolve));
    for (const { run } of this.#slots) run?.abandon(SHUT_DOWN, ELSEWHERE);
    // Lets aborted handlers run their `finally` while the lifespan's resources are still there.
    await nextTurn();
    await this.#jobs?.close();
  }

  async #handle(job: TaskJob): Promise<JobOutcome> {
    // A job that a later release has queued waits for a worker of that release.
    if (job.v !== 1) return { retryInMs: this.#retries.nextDelayMs() };
    const slot: Slot = { taskId: job.taskId };
    this.#slots.add(slot);
    this.#markIfBusy();
    try {
      while (!this.#draining.signal.aborted) {
        const outcome = await this.#attempt(job, slot);
        if (outcome) return outcome;
      }
      return ELSEWHERE;
    } catch (err) {
      this.#warn(
        { err, taskId: job.taskId },
        "A task could not be read or stored, its caller could not be rechecked, or its tool's source did not load. It will be tried again.",
      );
      return { retryInMs: this.#retries.nextDelayMs() };
    } finally {
      this.#slots.delete(slot);
    }
  }

  /** Gives `undefined` if the task's record has changed meanwhile, and has to be read again. */
  async #attempt(job: TaskJob, slot: Slot): Promise<JobOutcome | undefined> {
    const { taskId } = job;
    const work = await this.#records.readWork(taskId);
    const task =
      work?.task.journal.rounds === job.round && withAnswers(work.task, job.answers ?? work.answers);
    if (!task || task.status !== 'working') {
      // The worker that ended this round may have died before it told anyone.
      await this.#records.announce({ taskId, isFinished: false });
      return 'done';
    }
    if (work.lease) {
      const waitMs = Math.max(this.#lockMs, this.recoveredAt + RECONNECT_MS - performance.now());
      const isFree = await breakIfSilent(this.#records, work, waitMs, this.#draining.signal);
      return isFree || this.#draining.signal.aborted ? undefined : { retryInMs: this.#lockMs };
    }
    const runnable = await prepareRun(this.#host, work);
    if (runnable === 'denied') return this.#deny(work);
    if ('failure' in runnable) return this.#pass(work, task, runnable);

    // The run is counted before it starts, since one that kills its worker cannot.
    const next = begun(task, work.steps.length);
    if (next.attempts > MAX_ATTEMPTS) {
      return this.#fail(
        work,
        `The task's worker died ${MAX_ATTEMPTS} times in a row while it ran ${quote(runnable.tool.name)}, so it may ` +
          'have done part of its work. Check whether these arguments crash the process or block its event loop.',
      );
    }
    // A task that crashes its worker takes the others there along. So that it cannot use up their last
    // attempt too, a worker runs only one last attempt at a time.
    if (next.attempts === MAX_ATTEMPTS) {
      if ([...this.#slots].some((other) => other !== slot && other.isLastAttempt)) return SOON;
      slot.isLastAttempt = true;
    }
    const lease = await Lease.take(this.#records, work, next, this.#lockMs);
    if (!lease) return undefined;
    try {
      slot.run = new TaskRun(this.#host, this.#records, this.#resultWrites, lease, runnable);
      if (slot.isCancelled) return 'done';
      const outcome = this.#draining.signal.aborted ? ELSEWHERE : await slot.run.run();
      if (outcome === ELSEWHERE) await lease.release({ ...lease.task, attempts: next.attempts - 1 });
      return outcome;
    } finally {
      lease.stopBeating();
    }
  }

  /** Leaves a task to other workers, or fails it once they have all had their time. */
  async #pass(
    work: TaskWork,
    task: OpenTask,
    { warning, failure }: Obstacle,
  ): Promise<JobOutcome | undefined> {
    const { replicas } = this.#records;
    const { taskId, passedAt = Date.now() } = task;
    const isOverdue = Date.now() - passedAt >= MAX_PASSING_MS;
    if (replicas.isInMemory || (isOverdue && (await replicas.read(BUSY_KEY)).size === 0)) {
      return this.#fail(work, failure);
    }
    if (task.passedAt === undefined && !(await this.#save(work, { ...task, passedAt }))) return undefined;
    this.#warn({ taskId }, `${warning} They fail if none takes them within five minutes.`);
    return { retryInMs: this.#retries.nextDelayMs() };
  }

  async #deny(work: TaskWork): Promise<'done' | undefined> {
    const message = 'The task was stopped, because its caller no longer has access. Sign in again.';
    const denied = ended(work.task, endingOf(new McpError(ErrorCode.InvalidRequest, message)));
    if (!(await this.#save(work, denied))) return undefined;
    reportTask(this.#host, work.task, work.call, 'denied');
    return 'done';
  }

  async #fail(work: TaskWork, message: string): Promise<'done' | undefined> {
    const failed = ended(work.task, endingOf(new McpError(ErrorCode.InternalError, message)));
    if (!(await this.#save(work, failed))) return undefined;
    this.#host.log.error({ taskId: work.task.taskId }, message);
    reportTask(this.#host, work.task, work.call, 'interrupted');
    return 'done';
  }

  #save(work: TaskWork, next: TaskState): Promise<boolean> {
    return this.#records.save(work.task, next, { when: unchanged(work) });
  }

  #markIfBusy(): void {
    const now = performance.now();
    if (this.#slots.size < this.#concurrency || now - this.#busyMarkedAt < BUSY_TTL_MS / 4) return;
    this.#busyMarkedAt = now;
    this.#records.replicas.update(BUSY_KEY, { set: { busy: '' }, ttlMs: BUSY_TTL_MS }).catch(() => {});
  }

  #warn(fields: object, message: string): void {
    if (this.#recentWarnings.has(message)) return;
    this.#recentWarnings.add(message);
    startTimer(QUIET_MS, () => this.#recentWarnings.delete(message)).unref();
    this.#host.log.warn(fields, message);
  }
}
