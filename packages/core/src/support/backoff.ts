import { setTimeout as delay } from 'node:timers/promises';

const FIRST_PAUSE_MS = 50;

/** The pause after this many failures in a row. It is random, so that the replicas do not all come back at one moment. */
export function backOffMs(failures: number, longestMs: number = 1000): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), longestMs) * (0.5 + Math.random() / 2);
}

/** Waits for that long. It ends early, and without an error, when `signal` aborts. */
export function backOff(failures: number, signal?: AbortSignal): Promise<void> {
  return delay(backOffMs(failures), undefined, { signal }).catch(() => {});
}
