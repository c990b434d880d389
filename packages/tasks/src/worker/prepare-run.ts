import { quote, type CatalogView, type Entry, type ExtensionHost, type Tool } from '#core';
import { argumentsFor } from '../accepted-arguments.js';
import { mayRun } from '../task-access.js';
import type { StoredCall } from '../store/stored-call.js';
import type { TaskWork } from '../store/task-records.js';

/** A task's work, with the tool that this worker has found for it. */
export interface Runnable {
  readonly call: StoredCall;
  readonly steps: TaskWork['steps'];
  readonly tool: Entry<Tool>;
  readonly view: CatalogView;
}

/** Why this worker cannot run a task: what it logs, and what the task fails with if no other worker can. */
export interface Obstacle {
  readonly warning: string;
  readonly failure: string;
}

/** Whether a tool says that its handler may be run twice. A handler can also show that later, with a step. */
export function mayRunAgain({ item, namespace }: Entry<Tool>): boolean {
  return item.isRepeatable || (item.replay ?? namespace.replay ?? false);
}

/** Checks the caller anew, finds the task's tool, and reads its arguments as the replica that accepted it did. */
export async function prepareRun(
  host: ExtensionHost,
  { call: stored, steps }: TaskWork,
): Promise<Runnable | Obstacle | 'denied'> {
  if (!stored) {
    return {
      warning:
        'This worker leaves some tasks to other workers, since it lacks the secret that sealed them. Give every replica the same secrets.',
      failure: "No worker has the secret that sealed this task any more. The server's secrets have changed.",
    };
  }
  const call = await host.callers.recheck(stored);
  if (!call) return 'denied';
  const name = quote(call.name);
  const view = host.catalog.viewFor(call.auth, call.sourceKeys);
  const tool = (await view.section(call.sourceId))?.tools.get(call.name);
  if (!tool) {
    return {
      warning: `This worker lacks the tool ${name}, so it leaves its tasks to other workers.`,
      failure: `No worker has the tool ${name} any more. List the tools again.`,
    };
  }
  if (call !== stored && !mayRun(tool.item, call)) return 'denied';
  const { lenientArguments } = tool.namespace.server.settings;
  const read = await argumentsFor(tool.item.input, call, lenientArguments);
  if (read.problem === undefined) return { tool, view, call: { ...call, arguments: read.args }, steps };
  return {
    warning: `This worker leaves some tasks of the tool ${name} to other workers, since ${read.problem}.`,
    failure: `The tool ${name} has changed since this task was made: ${read.problem}. List the tools again.`,
  };
}
