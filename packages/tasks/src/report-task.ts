import { isObject, type CallOutcome, type ExtensionHost } from '#core';
import type { StoredCall } from './store/stored-call.js';
import type { OpenTask } from './store/task-state.js';

/** Tells `onCall` that a task has ended. Whoever has stored that end calls this, so it is told once. */
export function reportTask(
  host: ExtensionHost,
  task: OpenTask,
  call: StoredCall | undefined,
  outcome: CallOutcome,
): void {
  const report = {
    callId: task.journal.id,
    parentId: undefined,
    tool: call?.name ?? task.tool?.name ?? '',
    arguments: isObject(call?.arguments) ? call.arguments : {},
    auth: call?.auth ?? null,
    client: call?.clientInfo ?? null,
    outcome,
    durationMs: Date.now() - task.createdAt,
  };
  host.reportCall(report, call?.sourceId);
}
