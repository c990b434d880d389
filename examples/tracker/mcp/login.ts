import type { FastifyRequest } from 'fastify';
import type { Context } from 'mcp-mount';
import { appLogin } from 'mcp-mount/login';
import { loginUrl } from '../app/pages.js';

export const login = appLogin({
  identify({ session: { user } }: FastifyRequest) {
    return user ? { subject: user.email, tenant: user.tenant, claims: { email: user.email } } : null;
  },
  loginUrl,
  scopes: { 'cards:read': 'See your cards', 'cards:write': 'Create, move and delete cards, and add fields' },
});

/** The mount serves no one who has not signed in, and `identify` gives everyone a tenant. */
export function callerOf({ auth }: Context): { subject: string; tenant: string } {
  if (!auth?.tenant) throw new Error('The caller has no tenant. Mount the server with `login` as its auth.');
  return { subject: auth.subject, tenant: auth.tenant };
}
