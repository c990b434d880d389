import {
  ErrorCode,
  invalidParams,
  Journal,
  LIMITS,
  McpError,
  type Asked,
  type InputRequest,
  type JsonObject,
  type StoredJournal,
} from '#core';
import type { TaskTool } from '../task-access.js';

const STATE_VERSION = 1;
const RESULT_LENGTH = 16 * 1024 * 1024;

interface Common {
  readonly v: typeof STATE_VERSION;
  readonly taskId: string;
  /** The key of the caller, who alone may know that the task exists. */
  readonly owner: string;
  /** Missing from a task that release 0.1.0 has ended. */
  readonly tool?: TaskTool | undefined;
  readonly createdAt: number;
  /** Grows with every change that a client can see, whatever the replicas' clocks say. */
  readonly updatedAt: number;
  /** When it was made, or last began a run, made progress, asked, was answered or ended. */
  readonly activeAt: number;
  /** Counts from `activeAt`. */
  readonly ttlMs: number;
  readonly pollIntervalMs: number;
  readonly statusMessage?: string | undefined;
}

/** An open question. A handler may use its key again, which the extension forbids, so the wire has its own key. */
interface TaskQuestion {
  readonly wireKey: string;
  readonly key: string;
  readonly request: InputRequest;
}

export interface OpenTask extends Common {
  readonly status: 'working' | 'input_required';
  /** Without the steps, which are stored one by one. */
  readonly journal: StoredJournal;
  readonly questions: readonly TaskQuestion[];
  readonly usedKeys: readonly string[];
  /** How many runs have begun and not reported back since the task last finished a step or asked. */
  readonly attempts: number;
  /** How many steps were finished when the last run began. */
  readonly stepCount: number;
  /** What a run holds for its call, if that is much. */
  readonly bytes?: number | undefined;
  /** When a worker that cannot run the task first left it to others, if it has had no run since. */
  readonly passedAt?: number | undefined;
}

/** By the wire keys of their questions. */
export type Answers = Readonly<Record<string, JsonObject>>;

export type TaskEnding =
  | { readonly status: 'completed'; readonly result: JsonObject }
  | { readonly status: 'failed'; readonly statusMessage: string; readonly error: JsonObject }
  | { readonly status: 'cancelled' };

/** All of a task that changes. It is stored as JSON, so anything but a new optional member needs a new version. */
export type TaskState = OpenTask | (Common & TaskEnding);

export function isOpen(task: TaskState): task is OpenTask {
  return task.status === 'working' || task.status === 'input_required';
}

export function expiresIn({ activeAt, ttlMs }: Pick<TaskState, 'activeAt' | 'ttlMs'>): number {
  return activeAt + ttlMs - Date.now();
}

/** The times of a change that the client can see. */
function changedNow({ updatedAt }: TaskState): Pick<TaskState, 'updatedAt' | 'activeAt'> {
  const activeAt = Date.now();
  return { updatedAt: Math.max(activeAt, updatedAt + 1), activeAt };
}

function withoutSteps(journal: Journal): StoredJournal {
  return { ...journal.toJSON(), steps: [] };
}

export function newTask(
  basics: Pick<OpenTask, 'taskId' | 'owner' | 'tool' | 'ttlMs' | 'pollIntervalMs' | 'bytes'>,
  journal: Journal,
): OpenTask {
  const createdAt = Date.now();
  return {
    v: STATE_VERSION,
    ...basics,
    createdAt,
    updatedAt: createdAt,
    activeAt: createdAt,
    status: 'working',
    journal: withoutSteps(journal),
    questions: [],
    usedKeys: [],
    attempts: 0,
    stepCount: 0,
  };
}

/** Counts a run that is about to start, when this many steps are finished. */
export function begun(task: OpenTask, stepCount: number): OpenTask {
  const attempts = (stepCount > task.stepCount ? 0 : task.attempts) + 1;
  return { ...task, attempts, stepCount, activeAt: Date.now(), passedAt: undefined };
}

export function withProgress(task: OpenTask, statusMessage: string | undefined, activeAt: number): OpenTask {
  const next = { ...task, statusMessage, activeAt };
  const isVisible = statusMessage !== task.statusMessage || lifetimeOf(next) !== lifetimeOf(task);
  return isVisible ? { ...next, updatedAt: changedNow(task).updatedAt } : next;
}

export function withQuestions(task: OpenTask, { questions: asked, journal }: Asked): OpenTask {
  const usedKeys = new Set(task.usedKeys);
  const questions = [...asked].map(([key, { request }]) => {
    let wireKey = key;
    for (let count = 2; usedKeys.has(wireKey); count++) wireKey = `${key}-${count}`;
    usedKeys.add(wireKey);
    return { wireKey, key, request };
  });
  return {
    ...task,
    status: 'input_required',
    ...changedNow(task),
    journal: withoutSteps(journal),
    questions,
    usedKeys: [...usedKeys],
    attempts: 0,
  };
}

/** Answers to anything but a question that is out are ignored. The last answer sets the task working. */
export function withAnswers(task: OpenTask, answers: Answers): OpenTask {
  const journal = new Journal(task.journal);
  const questions = task.questions.filter(({ wireKey, key }) => {
    const result = Object.hasOwn(answers, wireKey) ? answers[wireKey] : undefined;
    if (result) journal.answer(key, { result });
    return !result;
  });
  if (questions.length === task.questions.length) return task;
  if (JSON.stringify(journal).length > LIMITS.journalLength) {
    throw invalidParams(`A task's answers may hold ${LIMITS.journalLength} characters in all. Send less.`);
  }
  const status = questions.length === 0 ? 'working' : 'input_required';
  return { ...task, status, ...changedNow(task), journal: withoutSteps(journal), questions };
}

export function ended(task: OpenTask, ending: TaskEnding): TaskState {
  const { v, taskId, owner, tool, createdAt, ttlMs, pollIntervalMs } = task;
  return { v, taskId, owner, tool, createdAt, ...changedNow(task), ttlMs, pollIntervalMs, ...ending };
}

function failure({ code, message, data }: McpError): TaskEnding {
  return { status: 'failed', statusMessage: message, error: { code, message, data } };
}

/** How a task ends with this error or result, as a copy. Throws for one that cannot be stored. */
export function endingOf(outcome: McpError | JsonObject): TaskEnding {
  return JSON.parse(encodeEnding(outcome)) as TaskEnding;
}

/** The same as JSON. */
export function encodeEnding(outcome: McpError | JsonObject): string {
  const ending: TaskEnding =
    outcome instanceof McpError
      ? failure(outcome)
      : { status: 'completed', result: { resultType: 'complete', ...outcome } };
  let json: string;
  try {
    json = JSON.stringify(ending);
  } catch (cause) {
    throw new TypeError('The result of a task, or the data of its error, is not JSON.', { cause });
  }
  if (json.length <= RESULT_LENGTH) return json;
  throw new McpError(
    ErrorCode.InternalError,
    `The task's result exceeds the limit of ${RESULT_LENGTH} characters. Return a link to it.`,
  );
}

/**
 * The `ttlMs` that a client is told, which counts from the task's creation and after which it may give up.
 * It grows with the task's life in steps of a tenth, so that not every finished step is a change to announce.
 */
function lifetimeOf({ createdAt, activeAt, ttlMs }: TaskState): number {
  const step = Math.ceil(ttlMs / 10);
  return ttlMs + Math.floor(Math.max(activeAt - createdAt, 0) / step) * step;
}

/** The extension's `Task`. */
export function summaryOf(task: TaskState): JsonObject {
  return {
    taskId: task.taskId,
    status: task.status,
    statusMessage: task.statusMessage,
    createdAt: new Date(task.createdAt).toISOString(),
    lastUpdatedAt: new Date(task.updatedAt).toISOString(),
    ttlMs: lifetimeOf(task),
    pollIntervalMs: task.pollIntervalMs,
  };
}

/** The extension's `DetailedTask`. */
export function detailsOf(task: TaskState): JsonObject {
  const summary = summaryOf(task);
  if (task.status === 'completed') return { ...summary, result: task.result };
  if (task.status === 'failed') return { ...summary, error: task.error };
  if (task.status !== 'input_required') return summary;
  const inputRequests = Object.fromEntries(task.questions.map(({ wireKey, request }) => [wireKey, request]));
  return { ...summary, inputRequests };
}
