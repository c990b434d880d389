import type { FastifyRequest } from 'fastify';
import type { AuthInput, Context } from 'mcp-mount';
import { appLogin } from 'mcp-mount/login';
import { loginUrl } from '../app/pages.js';
import { findUser, type User } from '../app/users.js';

const asCaller = (user: User | undefined): AuthInput | null =>
  user ? { subject: user.email, tenant: user.tenant, claims: { email: user.email } } : null;

export const scopes: Record<string, string> = {
  'cards:read': 'See your cards',
  'cards:write': 'Create, move and delete cards, and add fields and files',
};

export const login = appLogin({
  identify: ({ session }: FastifyRequest) => asCaller(session.user),
  recheck: async ({ subject }) => asCaller(await findUser(subject)),
  loginUrl,
  switchUserUrl: loginUrl, // A new log-in replaces the session.
  scopes,
});

/** The mount serves no one who has not signed in, and `identify` gives everyone a tenant. */
export function callerOf({ auth }: Context): { subject: string; tenant: string } {
  if (!auth?.tenant) throw new Error('The caller has no tenant. Mount the server with `login` as its auth.');
  return { subject: auth.subject, tenant: auth.tenant };
}
