import { setTimeout as delay } from 'node:timers/promises';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;

/** The pause after this many failures in a row. It ends early, and without an error, when `signal` aborts. */
export function backOff(failures: number, signal: AbortSignal): Promise<void> {
  const ms = Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS);
  // At random, so that the replicas do not all come back at one moment.
  return delay(ms * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
}
