import {
  callerKey,
  checkAnswer,
  digest,
  holderKey,
  invalidParams,
  NoRoomError,
  isObject,
  isOwner,
  isStringArray,
  objectParam,
  quote,
  requireCapabilities,
  stringParam,
  unavailable,
  type Call,
  type Entry,
  type ExtensionHost,
  type JsonObject,
  type Frame,
  type Tool,
} from '#core';
import { describeArguments } from './accepted-arguments.js';
import { QueueLimit } from './queue-limit.js';
import { reportTask } from './report-task.js';
import { storeCall, type Target } from './store/stored-call.js';
import { checkAccess, taskToolOf, type TaskTool } from './task-access.js';
import { TASKS_CAPABILITY, type TaskSettings } from './task-option.js';
import { jobOf, type Snapshot } from './store/task-records.js';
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
} from './store/task-state.js';

/** What `digest` gives. No other text from a client becomes part of a key. */
const TASK_ID = /^[\w-]{22}$/;
const TASKS_PER_SUBSCRIPTION = 1000;
/** For calls up to this size, `taskConcurrency` is enough to bound a worker's memory. */
const SMALL_CALL_BYTES = 128 * 1024;

/** What a client can do with tasks. */
export class TaskMethods {
  readonly #service: TaskService;
  readonly #host: ExtensionHost;
  readonly #limit: QueueLimit;

  constructor(service: TaskService, host: ExtensionHost, maxQueued: number) {
    this.#service = service;
    this.#host = host;
    this.#limit = new QueueLimit(maxQueued, async (owner) => (await service.queue()).count(owner));
  }

  /** Turns a prepared call into a task, and gives its handle once any replica can answer for it. */
  async create(
    frame: Frame,
    entry: Entry<Tool>,
    { ttlMs, pollIntervalMs }: TaskSettings,
  ): Promise<JsonObject> {
    const { records } = this.#service;
    const { call } = frame;
    const { journal } = call.asking;
    // The journal's id is random, and stays the same if the last round is sent twice, so that makes one task.
    const taskId = digest(['task', journal.id]);
    const owner = ownerOf(call);
    const basics = { taskId, owner: callerKey(call.auth), tool: taskToolOf(entry), ttlMs, pollIntervalMs };
    const bytes = call.grownBytes > SMALL_CALL_BYTES ? call.grownBytes : undefined;
    const fresh = newTask({ ...basics, bytes }, journal);

    return this.#limit.admit(owner, async () => {
      if (call.abortReason) throw call.abortReason;
      const stored = storeCall(call, this.#targetOf(frame, entry));
      const created = await records
        .create(fresh, stored, journal.steps, holderKey(call.auth))
        .catch(noRoomFor('another task'));
      const { task } = created;
      if (task.status === 'working') await this.#enqueue({ ...created, task }, owner, task === fresh);
      return { resultType: 'task', ...summaryOf(task) };
    });
  }

  async get(call: Call): Promise<JsonObject> {
    const task = await this.#requireAllowed(call);
    // A task that waits has no job, so nothing else would notice that the worker which holds it has died.
    if (task.status === 'input_required') this.#service.checkHolder(task.taskId);
    return detailsOf(task);
  }

  async update(call: Call): Promise<JsonObject> {
    const { taskId } = await this.#requireAllowed(call);
    const given = readAnswers(call.request.params);
    await this.#change(taskId, async ({ task, text }) => {
      const answered = task.questions.filter(({ wireKey }) => Object.hasOwn(given, wireKey));
      for (const { request, wireKey } of answered) await checkAnswer(request, given[wireKey]!);
      const next = withAnswers(task, given);
      if (next === task) return true;
      const { records } = this.#service;
      const change = { when: { state: text }, owner: holderKey(call.auth) };
      if (next.status !== 'working') return records.save(task, next, change);
      // The job is queued before the task is set working, so that no crash in between strands it.
      const answers = JSON.stringify(
        Object.fromEntries(answered.map(({ wireKey }) => [wireKey, given[wireKey]])),
      );
      if (!(await records.update(taskId, { ...change, set: { answers } }))) return false;
      await (await this.#service.queue()).add(jobOf(next, ownerOf(call)));
      return records.save(task, next, { when: change.when, set: { answers: null } });
    }).catch(noRoomFor('these answers'));
    return {};
  }

  /** A caller who has lost access to the tool can still stop what it has started. */
  async cancel(call: Call): Promise<JsonObject> {
    const own = await this.#requireOwn(call);
    if (!isOpen(own)) return {};
    const { records } = this.#service;
    const stored = await records.readCall(own.taskId);
    await this.#change(own.taskId, async ({ task, text }) => {
      const isSaved = await records.save(task, ended(task, { status: 'cancelled' }), {
        when: { state: text },
      });
      if (isSaved) reportTask(this.#host, task, stored, 'cancelled');
      return isSaved;
    });
    // Frees its place in the queue. If this fails, a worker finds the task over and drops the job.
    await this.#service
      .queue()
      .then((queue) => queue.remove(jobOf(own, ownerOf(call))))
      .catch(() => {});
    return {};
  }

  /** Those of a subscription's `taskIds` that the caller may see. A missing scope refuses the whole of it. */
  async admitWatcher(call: Call, taskIds: unknown): Promise<string[]> {
    requireCapabilities(TASKS_CAPABILITY, call.peer.capabilities);
    if (!isStringArray(taskIds)) throw invalidParams('"taskIds" must be an array of task ids.');
    if (taskIds.length > TASKS_PER_SUBSCRIPTION) {
      throw invalidParams(`A subscription may watch at most ${TASKS_PER_SUBSCRIPTION} tasks. Watch fewer.`);
    }
    const admitted: string[] = [];
    // One at a time, since each may hold a large result.
    for (const taskId of new Set(taskIds)) {
      const task = await this.#find(taskId, call);
      if (task && !(await this.#hiddenTool(task, call))) admitted.push(taskId);
    }
    return admitted;
  }

  #targetOf(frame: Frame, { name, sourceId, item }: Entry<Tool>): Target {
    const view = this.#host.catalog.viewOf(frame);
    const args = frame.request.params.arguments;
    const sourceKeys = view.hasSources ? view.keys() : undefined;
    return {
      name,
      arguments: args,
      reading: describeArguments(item.input, args, frame.args),
      sourceId,
      sourceKeys,
    };
  }

  /** Runs `write` on the task for as long as that is open, until it gives true. */
  async #change(taskId: string, write: (seen: Snapshot<OpenTask>) => Promise<boolean>): Promise<void> {
    for (;;) {
      const seen = await this.#service.records.read(taskId);
      if (!seen || !isOpen(seen.task) || (await write({ ...seen, task: seen.task }))) return;
    }
  }

  /** A job whose write has failed may still arrive. So the task is removed, unless a worker has begun it. */
  async #enqueue(
    { task, text }: Snapshot<OpenTask>,
    owner: string | undefined,
    isNew: boolean,
  ): Promise<void> {
    try {
      await (await this.#service.queue()).add(jobOf(task, owner));
    } catch (error) {
      if (!isNew) throw error;
      const isRemoved = await this.#service.records.remove(task.taskId, { state: text }).catch(() => {
        const doubt = 'The task may still run, so check its effects.';
        throw unavailable(`The task store became unavailable while the task was queued. ${doubt}`, error);
      });
      if (isRemoved) throw error;
    }
  }

  async #requireAllowed(call: Call): Promise<TaskState> {
    const task = await this.#requireOwn(call);
    const hidden = await this.#hiddenTool(task, call);
    if (!hidden) return task;
    throw invalidParams(
      `Unknown tool: ${hidden.name}. This caller no longer has the task's tool, and can only cancel the task.`,
    );
  }

  /** Gives the task's tool if it is hidden from the caller, and throws if the caller lacks its scopes. */
  async #hiddenTool({ tool }: TaskState, { exchange }: Call): Promise<TaskTool | undefined> {
    return tool && !(await checkAccess(this.#host.catalog, exchange, tool)) ? tool : undefined;
  }

  async #requireOwn(call: Call): Promise<TaskState> {
    requireCapabilities(TASKS_CAPABILITY, call.peer.capabilities);
    const taskId = stringParam(call.request.params, 'taskId');
    const task = await this.#find(taskId, call);
    if (task) return task;
    throw invalidParams(
      `Task not found: ${quote(taskId)}. It has expired or never existed. If it had begun, its work may have been done.`,
    );
  }

  async #find(taskId: string, { auth }: Call): Promise<TaskState | undefined> {
    const task = TASK_ID.test(taskId) ? (await this.#service.records.read(taskId))?.task : undefined;
    return task && isOwner(auth, task.owner) ? task : undefined;
  }
}

/** Beside callers who sign in, all anonymous ones have one share. */
function ownerOf({ auth, exchange }: Call): string | undefined {
  return auth || exchange.hasAuth ? holderKey(auth) : undefined;
}

/** Words a refusal of the store for the client. */
function noRoomFor(what: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof NoRoomError)) throw error;
    throw unavailable(
      `There is no room for ${what} within ${error.bound}. Try again when some tasks have expired.`,
    );
  };
}

function readAnswers(params: JsonObject): Record<string, JsonObject> {
  const answers = objectParam(params, 'inputResponses');
  const wrong = Object.keys(answers).find((key) => !isObject(answers[key]));
  if (wrong === undefined) return answers as Record<string, JsonObject>;
  throw invalidParams(`The answer ${quote(wrong)} in "inputResponses" must be an object.`);
}
