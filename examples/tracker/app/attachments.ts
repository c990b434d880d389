import { query } from './db.js';

/** They are kept in the database, and pass through memory whole. A larger app would stream them to a bucket. */
export const MAX_ATTACHMENT_BYTES = 10 * 1024 * 1024;

export interface Attachment {
  id: number;
  name: string;
  type: string;
  size: number;
}

export interface AttachedFile {
  name: string;
  type: string;
  content: Uint8Array;
}

const ATTACHMENT = 'id, name, type, length(content) AS size';
const OF_TENANT = 'card_id IN (SELECT id FROM cards WHERE tenant = $1)';

/** Gives `undefined` if the tenant has no such card. */
export async function addAttachment(
  tenant: string,
  cardId: number,
  file: AttachedFile,
): Promise<Attachment | undefined> {
  const sql = `INSERT INTO attachments (card_id, name, type, content)
    SELECT id, $3, $4, $5 FROM cards WHERE tenant = $1 AND id = $2 RETURNING ${ATTACHMENT}`;
  return (await query<Attachment>(sql, tenant, cardId, file.name, file.type, file.content))[0];
}

export function listAttachments(tenant: string, cardId: number): Promise<Attachment[]> {
  return query(
    `SELECT ${ATTACHMENT} FROM attachments WHERE ${OF_TENANT} AND card_id = $2 ORDER BY id`,
    tenant,
    cardId,
  );
}

export async function readAttachment(tenant: string, id: number): Promise<AttachedFile | undefined> {
  const sql = `SELECT name, type, content FROM attachments WHERE ${OF_TENANT} AND id = $2`;
  return (await query<AttachedFile>(sql, tenant, id))[0];
}
