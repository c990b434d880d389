import type { BackgroundWork, Logger } from '#core';
import type { StoredCall } from '../store/stored-call.js';

/** The parts of a run that come from the call which made the task. */
export function storedWork(
  taskId: string,
  stored: StoredCall,
  log: Logger,
): Pick<BackgroundWork, 'request' | 'client' | 'caller' | 'span' | 'log'> {
  const { requestId: id, name, arguments: args, meta, span } = stored;
  const at =
    (level: 'debug' | 'info' | 'warn' | 'error'): Logger['info'] =>
    (fields, message) =>
      log[level]({ ...fields, taskId }, message);
  return {
    request: {
      kind: 'request',
      id,
      method: 'tools/call',
      params: { name, arguments: args, _meta: meta },
      meta,
    },
    client: stored,
    caller: { ...stored, request: null },
    span,
    log: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') },
  };
}
