import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  budget,
  InFlight,
  quote,
  throttledWarnings,
  waitAtMost,
  type ExtensionHost,
  type FieldValues,
  type JobOutcome,
  type Queue,
  type QueueWorker,
  type Warn,
} from '#core';
import { reportTask } from '../report-task.js';
import type { TaskJob, TaskRecords, TaskWork } from '../store/task-records.js';
import {
  begun,
  ended,
  endingOf,
  expiresIn,
  withAnswers,
  type OpenTask,
  type TaskState,
} from '../store/task-state.js';
import { denied, internalError, interrupted } from './failures.js';
import { Lease, unchanged } from './lease.js';
import { Places } from './places.js';
import { mayRunAgain, prepareRun, type Obstacle } from './prepare-run.js';
import { ResultWrites } from './result-writes.js';
import { RetrySchedule } from './retry-schedule.js';
import { CANCELLED, ELSEWHERE, SHUT_DOWN, SOON, TaskRun } from './task-run.js';
import { Watchdog } from './watchdog.js';

/** A task fails once this many runs in a row have died with their worker and finished no step. */
const MAX_ATTEMPTS = 4;
/** In a rolling deploy only some workers can run a task. The others pass it on, for this long. */
const MAX_PASSING_MS = 5 * 60_000;
/** How long a shutdown waits for the store to take the failures of the tasks that it has interrupted. */
const LAST_WRITES_MS = 2000;
/** A record that exists while some worker has lately had no free place, and so may not have tried every task. */
const BUSY_KEY = 'tasks-busy';
const BUSY_TTL_MS = 60_000;
/** A warning is not repeated for this long, however many tasks it concerns. */
const QUIET_MS = 10 * 60_000;
/** What the large tasks that run at once may hold. One alone may be larger. */
const LARGE_TASKS_BYTES = budget.capacity / 2;

/** A task from the moment that its job is taken, since it can be cancelled before its run exists. */
interface ActiveTask {
  readonly taskId: string;
  /** Lets the queue go on. A run that pauses outlives its job. */
  readonly endJob: (outcome: JobOutcome) => void;
  /** What it counts for among the large tasks. A run that has paused can be evicted, and counts for nothing. */
  bytes: number;
  run?: TaskRun;
  isCancelled?: boolean;
  isLastAttempt?: boolean;
}

/** Takes jobs from the queue and runs them, from the start of a server to its drain. */
export class TaskWorker {
  readonly watchdog: Watchdog;
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #lockMs: number;
  readonly #places: Places;
  readonly #active = new InFlight<ActiveTask>();
  readonly #jobs: QueueWorker | undefined;
  readonly #retries = new RetrySchedule();
  readonly #resultWrites = new ResultWrites();
  readonly #warn: Warn;
  readonly #draining = new AbortController();
  #busyMarkedAt = -Infinity;
  readonly #busyTimer = setInterval(() => this.#markIfBusy(), BUSY_TTL_MS / 4).unref();

  constructor(host: ExtensionHost, records: TaskRecords, queue: Queue, concurrency: number) {
    this.#host = host;
    this.#records = records;
    this.#lockMs = queue.lockMs;
    this.#warn = throttledWarnings(host.log, QUIET_MS);
    this.#places = new Places(concurrency);
    this.watchdog = new Watchdog(records, queue.lockMs, this.#draining.signal, (work) =>
      this.#fail(work, interrupted('its worker died or was cut off')),
    );
    setMaxListeners(0, this.#draining.signal);
    this.#jobs = queue.work(
      (job) => new Promise((endJob) => void this.#handle(job as TaskJob, endJob).then(endJob)),
      concurrency,
    );
  }

  get taskIds(): string[] {
    return [...this.#active].map(({ taskId }) => taskId);
  }

  /** The task is over, so its handler has nothing left to do. */
  stop(taskId: string): void {
    for (const active of this.#active) {
      if (active.taskId !== taskId) continue;
      active.isCancelled = true;
      active.run?.abort(CANCELLED);
    }
  }

  /** The task may have been answered, or another worker wants a sign of life from its run. */
  wake(taskId: string): void {
    for (const active of this.#active) if (active.taskId === taskId) active.run?.wake();
  }

  /** Gives running tasks `drainMs` to finish, or to be handed over to another worker. */
  async drain(drainMs: number): Promise<void> {
    this.#draining.abort();
    this.#jobs?.pause();
    clearInterval(this.#busyTimer);
    const drained = Promise.all([
      this.#active.emptied(drainMs),
      ...[...this.#active].flatMap(({ run }) => run?.drain() ?? []),
    ]);
    await waitAtMost(drainMs, (resolve) => void drained.then(resolve));
    const stored = Promise.all([...this.#active].flatMap(({ run }) => run?.shutDown() ?? []));
    await waitAtMost(LAST_WRITES_MS, (resolve) => void stored.then(resolve));
    for (const { run } of this.#active) run?.abandon(SHUT_DOWN, ELSEWHERE);
    // Lets aborted handlers run their `finally` while the lifespan's resources are still there.
    await nextTurn();
    await this.#jobs?.close();
  }

  async #handle(job: TaskJob, endJob: ActiveTask['endJob']): Promise<JobOutcome> {
    const { taskId, bytes = 0 } = job;
    if (bytes > 0 && !this.#hasRoomFor(bytes)) return { retryInMs: this.#retries.nextDelayMs() };
    const active: ActiveTask = { taskId, endJob, bytes };
    this.#active.add(active);
    try {
      while (!this.#draining.signal.aborted) {
        const outcome = await this.#attempt(job, active);
        if (outcome) return outcome;
      }
      return ELSEWHERE;
    } catch (err) {
      this.#warn(
        { err, taskId },
        "A task could not be read or stored, its caller could not be rechecked, or its tool's source did not load. It will be tried again.",
      );
      return { retryInMs: this.#retries.nextDelayMs() };
    } finally {
      this.#places.leave(active);
      this.#active.delete(active);
    }
  }

  #hasRoomFor(bytes: number): boolean {
    const held = [...this.#active].reduce((sum, active) => sum + active.bytes, 0);
    return held === 0 || held + bytes <= LARGE_TASKS_BYTES;
  }

  /** Gives `undefined` if the task's record has changed meanwhile, and has to be read again. */
  async #attempt(job: TaskJob, active: ActiveTask): Promise<JobOutcome | undefined> {
    const { taskId } = job;
    const work = await this.#records.readWork(taskId);
    if (work && expiresIn(work.task) <= 0) return this.#expire(work);
    const task =
      work?.task.journal.rounds === job.round && withAnswers(work.task, job.answers ?? work.answers);
    if (!task || task.status !== 'working') {
      // The worker that ended this round may have died before it told anyone.
      await this.#records.announce({ taskId, isFinished: false });
      return 'done';
    }
    if (work.lease) {
      // The replica that took the last answer may have died before it set the task working.
      if (task !== work.task && !(await this.#save(work, task, { answers: null }))) return undefined;
      // The job stays in the queue for as long as the run lasts, in case its worker dies.
      this.watchdog.watch(taskId);
      return { retryInMs: this.#retries.nextDelayMs() };
    }
    await this.#places.take(active);
    this.#markIfBusy();
    if (expiresIn(task) <= 0) return this.#expire(work);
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
      if ([...this.#active].some((other) => other !== active && other.isLastAttempt)) return SOON;
      active.isLastAttempt = true;
    }
    const runsOnce = work.runsOnce && !mayRunAgain(runnable.tool);
    const lease = await Lease.take(this.#records, { ...work, runsOnce }, next, this.#lockMs);
    if (!lease) return undefined;
    try {
      if (active.isCancelled) return 'done';
      let outcome = ELSEWHERE;
      if (!this.#draining.signal.aborted) {
        active.run = new TaskRun(this.#host, this.#records, this.#resultWrites, lease, runnable, {
          leave: () => {
            active.bytes = 0;
            this.#places.leave(active);
            active.endJob('done');
          },
          take: () => this.#places.take(active),
        });
        outcome = await active.run.run();
      }
      const isFree = outcome === ELSEWHERE && !(active.run && lease.runsOnce);
      if (isFree) await lease.release({ ...lease.task, attempts: Math.max(lease.task.attempts - 1, 0) });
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

  async #expire(work: TaskWork): Promise<'done' | undefined> {
    if (!(await this.#records.remove(work.task.taskId, unchanged(work)))) return undefined;
    // A run reports its own expiry.
    if (!work.lease) reportTask(this.#host, work.task, work.call, 'timeout');
    return 'done';
  }

  async #deny(work: TaskWork): Promise<'done' | undefined> {
    if (!(await this.#save(work, ended(work.task, endingOf(denied()))))) return undefined;
    reportTask(this.#host, work.task, work.call, 'denied');
    return 'done';
  }

  async #fail(work: TaskWork, message: string): Promise<'done' | undefined> {
    const failed = ended(work.task, endingOf(internalError(message)));
    if (!(await this.#save(work, failed))) return undefined;
    this.#host.log.error({ taskId: work.task.taskId }, message);
    reportTask(this.#host, work.task, work.call, 'interrupted');
    return 'done';
  }

  #save(work: TaskWork, next: TaskState, set?: FieldValues): Promise<boolean> {
    return this.#records.save(work.task, next, { when: unchanged(work), set });
  }

  #markIfBusy(): void {
    const now = performance.now();
    if (!this.#places.isFull || now - this.#busyMarkedAt < BUSY_TTL_MS / 4) return;
    this.#busyMarkedAt = now;
    this.#records.replicas.update(BUSY_KEY, { set: { busy: '' }, ttlMs: BUSY_TTL_MS }).catch(() => {});
  }
}
