import { z } from 'zod';
import { query } from './db.js';
import { listFields } from './fields.js';

export const Title = z.string().trim().min(1).max(200);
export const Status = z.enum(['todo', 'doing', 'done']);
export type Status = z.infer<typeof Status>;

export interface NewCard {
  title: string;
  fields?: Record<string, string | undefined>;
}

export interface Card extends Required<NewCard> {
  id: number;
  status: Status;
}

const CARD = 'id, title, status, fields';

/** What a new card of this tenant looks like, with the tenant's own fields. */
export async function newCardSchema(tenant: string): Promise<z.ZodType<NewCard>> {
  const fields = (await listFields(tenant)).map(({ name, choices }) => [name, z.enum(choices)] as const);
  return z.object({ title: Title, fields: z.strictObject(Object.fromEntries(fields)).partial().optional() });
}

export function listCards(tenant: string, status?: Status): Promise<Card[]> {
  const sql = `SELECT ${CARD} FROM cards WHERE tenant = $1 AND status = coalesce($2, status) ORDER BY id`;
  return query(sql, tenant, status);
}

/** A second call with the same `idempotencyKey` gives the card of the first. */
export async function createCard(tenant: string, card: NewCard, idempotencyKey?: string): Promise<Card> {
  const sql = `INSERT INTO cards (tenant, title, fields, idempotency_key) VALUES ($1, $2, $3, $4)
    ON CONFLICT (idempotency_key) DO UPDATE SET title = cards.title RETURNING ${CARD}`;
  const [created] = await query<Card>(sql, tenant, card.title, card.fields ?? {}, idempotencyKey);
  return created!;
}

export async function moveCard(tenant: string, id: number, status: Status): Promise<Card | undefined> {
  const sql = `UPDATE cards SET status = $3 WHERE tenant = $1 AND id = $2 RETURNING ${CARD}`;
  return (await query<Card>(sql, tenant, id, status))[0];
}

export async function deleteCard(tenant: string, id: number): Promise<Card | undefined> {
  const sql = `DELETE FROM cards WHERE tenant = $1 AND id = $2 RETURNING ${CARD}`;
  return (await query<Card>(sql, tenant, id))[0];
}
