import type { Holding } from '#core';

/** A user's records count towards their own quota, and stay however long they are idle. */
export function heldBy(userKey: string): Holding {
  return { owner: `login:user:${userKey}`, keep: true };
}

/** What anyone can have stored, without logging in, counts towards the share of all anonymous callers. */
export const HELD_BY_ANYONE: Holding = { owner: '' };
