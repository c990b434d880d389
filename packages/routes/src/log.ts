import { runtimeOf, stderrLogger, type Logger, type McpServer } from '#core';
import { UnsupportedRoute } from './route.js';
import { isFastify } from './transports/app.js';

/** Fastify's logger if it is switched on, or else the server's, or else stderr. */
export function startUpLogger(app: unknown, server?: McpServer): Logger {
  const fallback = server ? runtimeOf(server).log : stderrLogger;
  return isFastify(app) && app.log.level !== undefined ? app.log : fallback;
}

/** Logs why one of many routes is no tool. A mistake in the options is thrown again. */
export function reportSkipped(log: Logger, label: string, error: unknown): void {
  // References that are nested thousands deep overflow the stack.
  const reason =
    error instanceof RangeError
      ? 'its schemas are nested too deeply.'
      : error instanceof UnsupportedRoute && error.message;
  if (!reason) throw error;
  log.warn({ route: label }, `${label} is not a tool: ${reason}`);
}
