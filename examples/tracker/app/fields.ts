import { z } from 'zod';
import { query } from './db.js';

/** A field that a tenant has added to its cards. */
export const Field = z.object({
  name: z
    .string()
    .regex(/^[a-z][a-z0-9_]{0,29}$/)
    .refine((name) => !(name in Object.prototype), 'This name is reserved.'),
  choices: z.array(z.string().min(1).max(40)).min(1).max(20),
});
export type Field = z.infer<typeof Field>;

export function listFields(tenant: string): Promise<Field[]> {
  return query('SELECT name, choices FROM fields WHERE tenant = $1 ORDER BY name', tenant);
}

/** Gives `false` if the tenant already has a field of this name. */
export async function addField(tenant: string, { name, choices }: Field): Promise<boolean> {
  const sql = 'INSERT INTO fields VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING name';
  return (await query(sql, tenant, name, choices)).length > 0;
}
