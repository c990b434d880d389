import { stderrLogger, type Logger } from '#core';
import { UnsupportedRoute } from './route.js';
import { isFastify } from './transports/app.js';

/** Fastify's logger if it is switched on, or else stderr. */
export function startUpLogger(app: unknown): Logger {
  return isFastify(app) && app.log.level !== undefined ? app.log : stderrLogger;
}

/** Logs why an operation of a document is no tool. A mistake in the options is thrown again. */
export function reportSkipped(log: Logger, label: string, error: unknown): void {
  // References that are nested thousands deep overflow the stack.
  const reason =
    error instanceof RangeError
      ? 'its schemas are nested too deeply.'
      : error instanceof UnsupportedRoute && error.message;
  if (!reason) throw error;
  log.warn({ route: label }, `${label} is not a tool: ${reason}`);
}
