import { invalidParams } from '#core';

/** A subscriber's place. It grants nothing, since the caller decides which logs it is applied to. */
export interface Cursor {
  /** Whole milliseconds. No log with unread events can have expired until one retention after this. */
  readonly at: number;
  /** The number of the next event in each of `logsOf`, or 0 where there was no log. */
  readonly positions: readonly number[];
}

const CURSOR = /^v1(?:\.\d{1,16}){2,4}$/;

export function encodeCursor({ at, positions }: Cursor): string {
  return `v1.${at}.${positions.join('.')}`;
}

export function decodeCursor(text: unknown): Cursor {
  if (typeof text !== 'string' || !CURSOR.test(text))
    throw invalidParams('"cursor" is not one that this server gave. Send null to start from now.');
  const [at, ...positions] = text.split('.').slice(1).map(Number);
  return { at: at!, positions };
}

/** The cursor after the next event of one log. */
export function advance(cursor: Cursor, log: number, number: number, at: number): Cursor {
  return { at: Math.max(cursor.at, Math.floor(at)), positions: cursor.positions.with(log, number + 1) };
}

/** A cursor that is past nothing which any of these has yet to read. */
export function earliest(cursors: readonly Cursor[]): Cursor {
  return cursors.reduce((a, b) => ({
    at: Math.min(a.at, b.at),
    positions: a.positions.map((position, log) => Math.min(position, b.positions[log]!)),
  }));
}
