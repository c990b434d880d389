import {
  ErrorCode,
  invalidParams,
  Journal,
  LIMITS,
  McpError,
  type InputRequest,
  type JsonObject,
  type OpenQuestion,
  type StoredJournal,
} from '#core';
import type { TaskTool } from '../task-access.js';

export const STATE_VERSION = 1;
const RESULT_LENGTH = 16 * 1024 * 1024;

interface Common {
  readonly v: typeof STATE_VERSION;
  readonly taskId: string;
  /** The key of the caller, who alone may know that the task exists. */
  readonly owner: string;
  /** Missing from a task that a replica of release 0.1.0 has made or ended. */
  readonly tool?: TaskTool | undefined;
  readonly createdAt: number;
  /** Grows with every change that a client can see, whatever the replicas' clocks say. */
  readonly updatedAt: number;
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
  /** Whether the task counts towards its owner's share. It does not without auth, or if release 0.1.0 made it. */
  readonly hasShare?: true | undefined;
  /** Without the steps, which are stored one by one. */
  readonly journal: StoredJournal;
  readonly questions: readonly TaskQuestion[];
  readonly usedKeys: readonly string[];
  /** How many runs have begun and not reported back since the task last finished a step or asked. */
  readonly attempts: number;
  /** How many steps were finished when the last run began. */
  readonly stepCount: number;
  /** How often since its last run a worker that cannot run the task has left it to others, and when that began. */
  readonly passes: number;
  readonly passedAt?: number;
}

export type Ending =
  | { readonly status: 'completed'; readonly result: JsonObject }
  | { readonly status: 'failed'; readonly statusMessage: string; readonly error: JsonObject }
  | { readonly status: 'cancelled' };

/** All of a task that changes. It is stored as JSON, so anything but a new optional member needs a new version. */
export type TaskState = OpenTask | (Common & Ending);

export function isOpen(task: TaskState): task is OpenTask {
  return task.status === 'working' || task.status === 'input_required';
}

export function expiresIn({ createdAt, ttlMs }: TaskState): number {
  return createdAt + ttlMs - Date.now();
}

function now({ updatedAt }: TaskState): number {
  return Math.max(Date.now(), updatedAt + 1);
}

function withoutSteps(journal: Journal): StoredJournal {
  return { ...journal.toJSON(), steps: [] };
}

export function newTask(
  basics: Pick<OpenTask, 'taskId' | 'owner' | 'hasShare' | 'tool' | 'ttlMs' | 'pollIntervalMs'>,
  journal: Journal,
): OpenTask {
  const createdAt = Date.now();
  return {
    v: STATE_VERSION,
    ...basics,
    createdAt,
    updatedAt: createdAt,
    status: 'working',
    journal: withoutSteps(journal),
    questions: [],
    usedKeys: [],
    attempts: 0,
    stepCount: 0,
    passes: 0,
  };
}

export function withMessage(task: OpenTask, statusMessage: string): OpenTask {
  return statusMessage === task.statusMessage ? task : { ...task, statusMessage, updatedAt: now(task) };
}

export function withQuestions(
  task: OpenTask,
  journal: Journal,
  asked: ReadonlyMap<string, OpenQuestion>,
): OpenTask {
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
    updatedAt: now(task),
    journal: withoutSteps(journal),
    questions,
    usedKeys: [...usedKeys],
    attempts: 0,
    passes: 0,
  };
}

/** Answers to anything but a question that is out are ignored. The last answer sets the task working. */
export function withAnswers(task: OpenTask, answers: Readonly<Record<string, JsonObject>>): OpenTask {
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
  return { ...task, status, updatedAt: now(task), journal: withoutSteps(journal), questions };
}

export function ended(task: OpenTask, ending: Ending): TaskState {
  const { v, taskId, owner, tool, createdAt, ttlMs, pollIntervalMs } = task;
  return { v, taskId, owner, tool, createdAt, updatedAt: now(task), ttlMs, pollIntervalMs, ...ending };
}

function failure({ code, message, data }: McpError): Ending {
  return { status: 'failed', statusMessage: message, error: { code, message, data } };
}

/** How a task ends with this error or result, as a copy. Throws for one that cannot be stored. */
export function endingOf(outcome: McpError | JsonObject): Ending {
  return JSON.parse(encodeEnding(outcome)) as Ending;
}

/** The same as JSON. */
export function encodeEnding(outcome: McpError | JsonObject): string {
  const ending: Ending =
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

/** The extension's `Task`. */
export function summaryOf(task: TaskState): JsonObject {
  return {
    taskId: task.taskId,
    status: task.status,
    statusMessage: task.statusMessage,
    createdAt: new Date(task.createdAt).toISOString(),
    lastUpdatedAt: new Date(task.updatedAt).toISOString(),
    ttlMs: task.ttlMs,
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
