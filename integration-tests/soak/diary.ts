import { appendFileSync, readFileSync } from 'node:fs';

/** A step is named by its idempotency key. It has `finished` once `ctx.step` has given its value. */
export type Note =
  | { event: 'began' | 'finished'; step: string; key: string }
  | { event: 'unstored'; key: string }
  | { event: 'effect'; tool: string; key: string }
  | { event: 'heap'; bytes: number }
  | { event: 'log'; level: 'warn' | 'error'; message: string; detail?: string | undefined };

export type Entry = Note & { replica: string; pid: number; at: number };

/** All replicas append to one file, which puts their notes in one order and keeps them through a kill. */
export function diaryOf(path: string, replica: string): (note: Note) => void {
  return (note) =>
    appendFileSync(path, `${JSON.stringify({ ...note, replica, pid: process.pid, at: Date.now() })}\n`);
}

export function readDiary(path: string): Entry[] {
  const lines = readFileSync(path, 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line) as Entry);
}
