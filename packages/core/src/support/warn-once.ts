import type { Logger } from './logger.js';

/** Sources can make up tools without end, and the first warnings say enough. */
const MAX_WARNINGS = 100;

const logged = new WeakMap<object, Set<string>>();

/** Logs a warning, unless this server has logged it before. */
export function warnOnce(server: object, log: Logger, message: string): void {
  const messages = logged.get(server) ?? new Set();
  if (messages.has(message) || messages.size >= MAX_WARNINGS) return;
  logged.set(server, messages.add(message));
  log.warn({}, message);
}
