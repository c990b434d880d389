import { readFileSync } from 'node:fs';

const MOST_STREAMS = 100_000;
/** What is left for the app's own connections and files: this many, or a part of a large limit. */
const SPARE_FILES = 512;
const SPARE_PART = 1 / 32;

/** The process's limit of open files, which only Linux tells. */
function openFileLimit(): number | undefined {
  try {
    const [, limit] = /^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8')) ?? [];
    return Number(limit) || undefined;
  } catch {
    return undefined;
  }
}

/** Each stream holds a socket, and at the limit of open files the app's own routes would be reset too. */
export function defaultMaxStreams(): number {
  const limit = openFileLimit();
  if (limit === undefined) return MOST_STREAMS;
  const spare = Math.min(Math.max(SPARE_FILES, limit * SPARE_PART), limit / 2);
  return Math.min(Math.floor(limit - spare), MOST_STREAMS);
}
