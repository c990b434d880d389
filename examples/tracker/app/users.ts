import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { query } from './db.js';

export interface User {
  email: string;
  tenant: string;
}

declare module 'fastify' {
  interface Session {
    user?: User;
  }
}

const hash = promisify<string, Uint8Array, number, Buffer>(scrypt);

/** Gives `false` if there already is a user with this email. */
export async function addUser({ email, tenant }: User, password: string): Promise<boolean> {
  const salt = randomBytes(16);
  const sql = 'INSERT INTO users VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING email';
  return (await query(sql, email, tenant, salt, await hash(password, salt, 32))).length > 0;
}

export async function checkPassword(email: string, password: string): Promise<User | undefined> {
  const [row] = await query<User & { salt: Uint8Array; password_hash: Uint8Array }>(
    'SELECT * FROM users WHERE email = lower($1)',
    email,
  );
  if (!row || !timingSafeEqual(row.password_hash, await hash(password, row.salt, 32))) return undefined;
  return { email: row.email, tenant: row.tenant };
}

export async function findUser(email: string): Promise<User | undefined> {
  const [user] = await query<User>('SELECT email, tenant FROM users WHERE email = $1', email);
  return user;
}
