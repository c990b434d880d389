import type { Holding } from '#core';

/** A user's records count towards their own quota, and stay however long they are idle. */
export function heldBy(subject: string): Holding {
  return { owner: `login:user:${subject}`, keep: true };
}

/** What anyone can have stored, without logging in, has one share for all. */
export const HELD_BY_ANYONE: Holding = { owner: 'login:anyone' };
