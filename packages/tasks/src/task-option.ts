import {
  addToolOption,
  isObject,
  wholeNumber,
  type ClientCapabilities,
  type JsonObject,
  type ToolOption,
} from '#core';

const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';
/** How a client, and the server, declare the tasks extension. */
export const TASKS_CAPABILITY = { extensions: { [TASKS_EXTENSION]: {} } };

/** The long form of a tool's `task` option. */
export interface TaskOptions {
  /** For a client without the tasks extension, `'optional'` (the default) runs inline and `'required'` refuses. */
  mode?: 'optional' | 'required';
  /** How long the task and its result exist, counted from its last progress or its end. Default: 1 hour. At most 24 days. */
  ttlMs?: number;
  /** How often the client is asked to poll. Default: 1,000. */
  pollIntervalMs?: number;
}

declare module '#core' {
  interface ExtensionToolOptions {
    /**
     * Runs a call as a task, which outlives its request. For a client without the tasks extension,
     * `'optional'` runs inline and `'required'` refuses. Default: always inline.
     */
    task?: 'optional' | 'required' | TaskOptions;
  }
}

export type TaskSettings = Readonly<Required<TaskOptions>>;

/** Within what one of Node's timers can wait. */
const LONGEST_TTL_MS = 24 * 24 * 60 * 60 * 1000;

export function takesTasks({ extensions }: ClientCapabilities): boolean {
  return Boolean(extensions?.[TASKS_EXTENSION]);
}

export const TASK_OPTION: ToolOption<TaskSettings> = addToolOption({
  names: ['task'],
  read: readTaskOption,
  needsListing: ({ mode }) => mode === 'required',
});

function readTaskOption({ task: option }: JsonObject, owner: string): TaskSettings {
  const given = (isObject(option) ? option : { mode: option }) as TaskOptions;
  const { mode = 'optional', ttlMs, pollIntervalMs, ...unknown } = given;
  if ((mode !== 'optional' && mode !== 'required') || Object.keys(unknown).length > 0) {
    throw new TypeError(`${owner}: task must be 'optional', 'required' or { mode, ttlMs, pollIntervalMs }.`);
  }
  const settings = {
    mode,
    ttlMs: wholeNumber(`${owner}: task.ttlMs`, ttlMs, 60 * 60 * 1000),
    pollIntervalMs: wholeNumber(`${owner}: task.pollIntervalMs`, pollIntervalMs, 1000),
  };
  if (settings.ttlMs <= LONGEST_TTL_MS) return settings;
  throw new TypeError(`${owner}: task.ttlMs is ${ttlMs}. Give at most ${LONGEST_TTL_MS}, which is 24 days.`);
}
