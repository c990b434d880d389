import type { Call } from '../context/call.js';
import { checkAnswer } from '../input/questions.js';
import { callerKey, isOwner } from '../protocol/auth.js';
import { requireCapabilities } from '../protocol/capabilities.js';
import { invalidParams, unavailable } from '../protocol/errors.js';
import { objectParam, stringParam } from '../protocol/params.js';
import { digest } from '../support/digest.js';
import { isObject, isStringArray, quote, type JsonObject } from '../support/json.js';
import { storeCall, type Target } from './stored-call.js';
import { TASKS_CAPABILITY, type TaskSettings } from './task-option.js';
import { jobOf } from './task-records.js';
import type { TaskService } from './task-service.js';
import {
  detailsOf,
  ended,
  isOpen,
  newTask,
  summaryOf,
  withAnswers,
  type OpenTask,
  type TaskState,
} from './task-state.js';

/** What `digest` gives. No other text from a client becomes part of a key. */
const TASK_ID = /^[\w-]{22}$/;
const TASKS_PER_SUBSCRIPTION = 1000;

/** What a client can do with tasks. */
export class TaskMethods {
  readonly service: TaskService;
  readonly #maxQueued: number;
  /** Tasks on their way into the queue, which its count does not show yet. */
  #arriving = 0;

  constructor(service: TaskService, maxQueued: number) {
    this.service = service;
    this.#maxQueued = maxQueued;
  }

  /** Turns a prepared call into a task, and gives its handle once any replica can answer for it. */
  async create(call: Call, { ttlMs, pollIntervalMs }: TaskSettings, target: Target): Promise<JsonObject> {
    const { records } = this.service;
    const { journal } = call;
    // The journal's id is random, and the same in a last round that is sent twice, which so makes one task.
    const taskId = digest(['task', journal.id]);
    const fresh = newTask({ taskId, owner: callerKey(call.auth), ttlMs, pollIntervalMs }, journal);

    const ahead = this.#arriving++;
    try {
      if ((await records.store.countQueued()) + ahead >= this.#maxQueued) {
        throw unavailable(`${this.#maxQueued} tasks are waiting to run (maxQueuedTasks). Call again later.`);
      }
      if (call.abortReason) throw call.abortReason;
      const task = await records.create(fresh, storeCall(call, target), journal.steps);
      if (task.status === 'working') await this.#enqueue(task, task.createdAt === fresh.createdAt);
      return { resultType: 'task', ...summaryOf(task) };
    } finally {
      this.#arriving--;
    }
  }

  async get(call: Call): Promise<JsonObject> {
    return detailsOf(await this.#require(call));
  }

  async update(call: Call): Promise<JsonObject> {
    const { taskId } = await this.#require(call);
    const given = readAnswers(call.request.params);
    const { records } = this.service;
    await records.change(taskId, async (task) => {
      const answered = task.questions.filter(({ wireKey }) => Object.hasOwn(given, wireKey));
      for (const { request, wireKey } of answered) await checkAnswer(request, given[wireKey]!);
      const next = withAnswers(task, given);
      if (next === task || next.status !== 'working') return next;
      const answers = Object.fromEntries(answered.map(({ wireKey }) => [wireKey, given[wireKey]!]));
      await records.store.enqueue({ ...jobOf(next), answers });
      return next;
    });
    return {};
  }

  async cancel(call: Call): Promise<JsonObject> {
    const task = await this.#require(call);
    if (!isOpen(task)) return {};
    const { records } = this.service;
    await records.change(task.taskId, (open) => ended(open, { status: 'cancelled' }));
    // Frees its place in the queue. If this fails, a worker finds the task over and drops the job.
    await records.store.withdraw(jobOf(task)).catch(() => {});
    return {};
  }

  /** Those of a subscription's `taskIds` that are the caller's. */
  async admitWatcher(call: Call, taskIds: unknown): Promise<string[]> {
    requireCapabilities(TASKS_CAPABILITY, call.peer.capabilities);
    if (!isStringArray(taskIds)) throw invalidParams('"taskIds" must be an array of task ids.');
    if (taskIds.length > TASKS_PER_SUBSCRIPTION) {
      throw invalidParams(`A subscription may watch at most ${TASKS_PER_SUBSCRIPTION} tasks. Watch fewer.`);
    }
    const found = [...new Set(taskIds)].map(async (taskId) => (await this.#find(taskId, call))?.taskId ?? []);
    return (await Promise.all(found)).flat();
  }

  /** A job that seems to have failed may yet arrive, so its task is taken back, or else the client is warned. */
  async #enqueue(task: OpenTask, isNew: boolean): Promise<void> {
    const { store } = this.service.records;
    try {
      await store.enqueue(jobOf(task));
    } catch (error) {
      if (!isNew) throw error;
      await store.remove(task.taskId).catch(() => {
        const doubt = 'The task may still run, so check its effects before you call again.';
        throw unavailable(`The task store became unavailable while the task was queued. ${doubt}`, error);
      });
      throw error;
    }
  }

  async #require(call: Call): Promise<TaskState> {
    requireCapabilities(TASKS_CAPABILITY, call.peer.capabilities);
    const taskId = stringParam(call.request.params, 'taskId');
    const task = await this.#find(taskId, call);
    if (task) return task;
    throw invalidParams(
      `Task not found: ${quote(taskId)}. It has expired or never existed. Call the tool again.`,
    );
  }

  async #find(taskId: string, { auth }: Call): Promise<TaskState | undefined> {
    const task = TASK_ID.test(taskId) ? await this.service.records.read(taskId) : undefined;
    return task && isOwner(auth, task.owner) ? task : undefined;
  }
}

function readAnswers(params: JsonObject): Record<string, JsonObject> {
  const answers = objectParam(params, 'inputResponses');
  const wrong = Object.keys(answers).find((key) => !isObject(answers[key]));
  if (wrong === undefined) return answers as Record<string, JsonObject>;
  throw invalidParams(`The answer ${quote(wrong)} in "inputResponses" must be an object.`);
}
