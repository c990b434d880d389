import {
  CONNECT,
  createExtension,
  type Backend,
  requireCapabilities,
  ToolError,
  wholeNumber,
  type BuiltInExtension,
  type Call,
  type Entry,
  type Extension,
  type JsonObject,
  type Method,
  type Frame,
  type Tool,
} from '#core';
import { storageOn } from './store/task-storage.js';
import { TaskMethods } from './task-methods.js';
import { takesTasks, TASK_OPTION, TASKS_CAPABILITY } from './task-option.js';
import { hasTaskTool, TaskService } from './task-service.js';

/** Where tasks are kept and queued. Opaque: it is a backend, such as `redisTasks` gives. */
export type TaskStore = Backend;

/** The options of a server that concern its tasks. */
export interface TaskServerOptions {
  /** Where tasks are kept and queued. Default: the server's `backend`. */
  tasks?: TaskStore;
  /** How many tasks this process runs at once. One that waits for an answer does not count. Default: 50. */
  taskConcurrency?: number;
  /** How many tasks may wait for a worker before a new one is refused. Default: 10,000. */
  maxQueuedTasks?: number;
}

declare module '#core' {
  interface ExtensionServerOptions extends TaskServerOptions {}
}

const FEATURE = 'A tool with the option task';

/** The tasks extension of 2026-07-28, which every server has. */
export const TASKS: BuiltInExtension = {
  names: ['tasks', 'taskConcurrency', 'maxQueuedTasks'],
  create: tasksExtension,
};

function tasksExtension(options: TaskServerOptions & { backend?: Backend; secrets?: unknown }): Extension {
  const { tasks: own } = options;
  if (own !== undefined && typeof own?.[CONNECT] !== 'function') {
    throw new TypeError("tasks must be a backend, such as redisTasks({ url }) from 'mcp-mount/redis'.");
  }
  const concurrency = wholeNumber('taskConcurrency', options.taskConcurrency, 50);
  const maxQueued = wholeNumber('maxQueuedTasks', options.maxQueuedTasks, 10_000);

  return createExtension((host) => {
    const storage = own && own !== options.backend ? storageOn(own, host, Boolean(options.secrets)) : host;
    const service = new TaskService(host, storage, concurrency);
    const tasks = new TaskMethods(service, host, maxQueued);
    return {
      isSessionless: true,
      capabilities: TASKS_CAPABILITY.extensions,
      methods: {
        'tasks/get': aboutOneTask((call) => tasks.get(call)),
        'tasks/update': { ...aboutOneTask((call) => tasks.update(call)), readsAnswers: true },
        'tasks/cancel': aboutOneTask((call) => tasks.cancel(call)),
      },
      listenFilters: {
        taskIds: async (wanted, call) =>
          service.notices.watch(await tasks.admitWatcher(call, wanted), call.exchange),
      },
      keepsJournal: (tool, frame) => tool.item.option(TASK_OPTION) !== undefined && mayMakeTask(frame),
      aroundToolCall: (tool, frame) => {
        const create = asTask(tasks, tool, frame);
        if (create && !own) host.requireBackend(FEATURE);
        return create;
      },
      needsBackend: () => (!own && hasTaskTool(host) ? FEATURE : undefined),
      connect: () => service.connect(own !== undefined),
      start: () => service.startWork(),
      ready: () => service.openIfNeeded(),
      drain: (drainMs) => service.drain(drainMs),
      disconnect: () => service.disconnect(),
    };
  });
}

/** These are cheap, and let a client collect or stop its work, so they are served even past `maxCalls`. */
function aboutOneTask(serve: (call: Call) => Promise<JsonObject>): Method {
  return { targetParam: 'taskId', passesOverload: true, serve: ({ call }) => serve(call) };
}

function mayMakeTask({ call: { peer }, nestedCalls }: Frame): boolean {
  return nestedCalls.length === 0 && !peer.hasSession && takesTasks(peer.capabilities);
}

/** What follows a tool's preparation in place of its handler, or `undefined` if it runs inline. */
function asTask(
  tasks: TaskMethods,
  entry: Entry<Tool>,
  frame: Frame,
): (() => Promise<JsonObject>) | undefined {
  const settings = entry.item.option(TASK_OPTION);
  if (!settings) return undefined;
  if (mayMakeTask(frame)) return () => tasks.create(frame, entry, settings);
  if (settings.mode === 'optional') return undefined;
  if (frame.nestedCalls.length > 0) {
    throw new ToolError(
      `${entry.item.label} runs only as a task, and ctx.callTool runs a tool inline. Call it directly.`,
    );
  }
  // Always throws, since a client with a session cannot have tasks whatever it declares.
  requireCapabilities(TASKS_CAPABILITY, {});
  return undefined;
}
