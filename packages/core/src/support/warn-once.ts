import type { Logger } from './logger.js';

const warned = new WeakSet<object>();

/** Logs a warning, unless one was logged about this subject before. */
export function warnOnce(subject: object, log: Logger, message: string): void {
  if (warned.has(subject)) return;
  warned.add(subject);
  log.warn({}, message);
}
