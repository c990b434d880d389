import type { JobOutcome } from '#core';

const MAX_AT_ONCE = 4;
/** Each of these holds one of the worker's places, most of which must stay free for other receivers. */
const MAX_WAITING = 28;
const LONGEST_DELAY_MS = 5000;

interface Line {
  active: number;
  readonly waiting: { readonly since: number; readonly resume: () => void }[];
  /** When the job that was last put off comes back. */
  lastDueAt: number;
}

/** Bounds the deliveries that one receiver holds in this process. */
export class Receivers {
  readonly #lines = new Map<string, Line>();

  /** Runs a delivery once its receiver has room, or puts it off if too many are waiting for that. */
  async run(receiver: string, deliver: () => Promise<JobOutcome>): Promise<JobOutcome> {
    const line = this.#lines.get(receiver) ?? { active: 0, waiting: [], lastDueAt: 0 };
    this.#lines.set(receiver, line);
    if (line.waiting.length >= MAX_WAITING) return putOff(line);
    if (line.active < MAX_AT_ONCE) line.active++;
    else await new Promise<void>((resume) => line.waiting.push({ since: Date.now(), resume }));
    try {
      return await deliver();
    } finally {
      const next = line.waiting.shift();
      if (next) next.resume();
      else if (--line.active === 0) this.#lines.delete(receiver);
    }
  }
}

/** For about as long as the line takes, and a millisecond apart, so that a long backlog does not spin. */
function putOff(line: Line): JobOutcome {
  const now = Date.now();
  const dueAt = Math.max(line.lastDueAt, now + (now - line.waiting[0]!.since)) + 1;
  line.lastDueAt = Math.min(dueAt, now + LONGEST_DELAY_MS);
  return { retryInMs: line.lastDueAt - now };
}
