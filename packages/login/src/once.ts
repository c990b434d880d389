import { randomId, type Replicas } from '#core';
import { MARGIN_MS } from './limits.js';
import { quotaOf, type User } from './user.js';

/** Marks a user's one-time credential as used. Of all who bring it before it expires, this is true for one. */
export async function isFirstUse(
  replicas: Replicas,
  name: string,
  expiresAt: number,
  user: User,
): Promise<boolean> {
  const ttlMs = Math.ceil(expiresAt - Date.now());
  if (ttlMs <= 0) return false;
  const mine = randomId();
  return (await replicas.claim(`login:v1:${name}`, 'used', mine, ttlMs + MARGIN_MS, quotaOf(user))) === mine;
}
