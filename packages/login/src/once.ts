import { randomId } from '#core';
import { heldBy } from './holding.js';
import { MARGIN_MS } from './limits.js';
import type { State } from './state.js';
import { keyOf, type User } from './user.js';

/** Marks a user's one-time credential as used. Of all who bring it before it expires, this is true for one. */
export async function isFirstUse(
  { replicas }: State,
  name: string,
  expiresAt: number,
  user: User,
): Promise<boolean> {
  const ttlMs = Math.ceil(expiresAt - Date.now());
  if (ttlMs <= 0) return false;
  const mine = randomId();
  return (
    (await replicas.claim(`login:v1:${name}`, 'used', mine, ttlMs + MARGIN_MS, heldBy(keyOf(user)))) === mine
  );
}
