import type { Logger } from './logger.js';

/** Warnings of one `kind`, which is by default their message, count as repeats. */
export type Warn = (fields: object, message: string, kind?: string) => void;

/** For a fault that many operations meet: a warning is not repeated within `intervalMs`. */
export function throttledWarnings(log: Logger, intervalMs: number): Warn {
  const recent = new Set<string>();
  return (fields, message, kind = message) => {
    if (recent.has(kind)) return;
    recent.add(kind);
    setTimeout(() => recent.delete(kind), intervalMs).unref();
    log.warn(fields, message);
  };
}
