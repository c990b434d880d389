// Reads what any release has stored, and fills in what the earlier ones left out.
import type { Sealer } from '#core';
import type { StoredCall } from './stored-call.js';
import type { TaskState } from './task-state.js';

/** Release 0.2.0 put this before the name of a source's tool. No tool's name has a colon. */
const FROM_SOURCE = 'source:';

/** `call` is the record's field of that name, where release 0.1.0 alone named the tool. */
export function parseState(text: string, call?: string): TaskState {
  const { passes, passedAt, ...task } = JSON.parse(text) as TaskState & {
    passes?: number;
    passedAt?: number;
  };
  return {
    ...task,
    activeAt: task.activeAt ?? task.updatedAt,
    tool: task.tool ?? (call === undefined ? undefined : { name: parsePlainCall(call).name }),
    ...(passes !== 0 && { passedAt }),
  };
}

export function sealCall(sealer: Sealer, taskId: string, json: string): string {
  return sealer.seal(`tasks:v1:call:${taskId}`, json);
}

/** Gives `undefined` if it was sealed with a secret that this server lacks. Releases up to 0.2.0 sealed none. */
export function parseCall(sealer: Sealer, taskId: string, text: string): StoredCall | undefined {
  if (text.startsWith('{')) return parsePlainCall(text);
  const json = sealer.open(`tasks:v1:call:${taskId}`, text);
  return json === undefined ? undefined : (JSON.parse(json) as StoredCall);
}

function parsePlainCall(json: string): StoredCall {
  const call = JSON.parse(json) as StoredCall;
  return call.name.startsWith(FROM_SOURCE) ? { ...call, name: call.name.slice(FROM_SOURCE.length) } : call;
}
