import { digest, toAuth, type AuthInput, type JsonObject } from '#core';
import { MAX_USER_BYTES } from './limits.js';

/** One of the app's users, as a grant and its tokens carry them. */
export interface User {
  readonly subject: string;
  readonly tenant?: string | undefined;
  readonly claims: Readonly<JsonObject>;
}

/** Checks what `identify` or `recheck` gave. */
export function toUser(caller: AuthInput): User {
  const { subject, tenant, claims } = toAuth(caller);
  const bytes = Buffer.byteLength(JSON.stringify({ subject, tenant, claims }));
  if (bytes <= MAX_USER_BYTES) return { subject, tenant, claims };
  throw new RangeError(
    `appLogin: a user's subject, tenant and claims take ${bytes} bytes as JSON, and a token holds ` +
      `${MAX_USER_BYTES}. Give fewer claims, and look up the rest by subject.`,
  );
}

export type UserName = Pick<User, 'subject' | 'tenant'>;

/** Tells users apart, also those who have the same subject in different tenants. */
export function keyOf({ subject, tenant }: UserName): string {
  return digest([subject, tenant ?? null]);
}

/** Has a record count towards a user's quota, and stay however long it is idle. Takes the user, or their key. */
export function quotaOf(user: UserName | string): { owner: string; keep: true } {
  return { owner: `login:user:${typeof user === 'string' ? user : keyOf(user)}`, keep: true };
}
