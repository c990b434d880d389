// The jobs of the queue, in the order in which an event passes them. Each may run twice, and ends only once it has
// added those that follow it.
import { randomId, type Job } from '#core';

export const QUEUE = 'events';

/** A log has new events. */
export type FanOut = {
  readonly kind: 'fan-out.v1';
  readonly event: string;
  readonly log: string;
  readonly at: number;
};
/** A subscription may have new events. `at` is when the first of them was emitted, or 0 if that is not known. */
export type Scan = {
  readonly kind: 'scan.v1';
  readonly id: string;
  readonly turn: string;
  readonly at: number;
};
/** A subscription has a message to send. `receiver` is a digest of its URL's origin. */
export type Send = {
  readonly kind: 'send.v1';
  readonly id: string;
  readonly message: string;
  readonly receiver: string;
};

export function fanOutJob(event: string, log: string): Job {
  return { id: `f${randomId()}`, data: { kind: 'fan-out.v1', event, log, at: Date.now() } satisfies FanOut };
}

/**
 * The job's id comes from `turn`, which each scan replaces. So the queue merges the jobs of a burst of events into one,
 * and never drops a new job as the duplicate of a finished one.
 */
export function scanJob(id: string, turn: string, at: number): Job {
  return { id: `s${turn}`, data: { kind: 'scan.v1', id, turn, at } satisfies Scan };
}

export function sendJob(id: string, message: string, receiver: string): Job {
  return { id: message, data: { kind: 'send.v1', id, message, receiver } satisfies Send };
}
