import type { Logger } from './logger.js';

/** Sources can make up tools without end, and the first warnings say enough. */
const MAX_WARNINGS = 100;

const logged = new WeakMap<object, Set<string>>();

/** Logs a warning, unless it was logged before for this `scope`, such as a server. */
export function warnOnce(scope: object, log: Logger, message: string): void {
  const messages = logged.get(scope) ?? new Set();
  if (messages.has(message) || messages.size >= MAX_WARNINGS) return;
  logged.set(scope, messages.add(message));
  log.warn({}, message);
}
