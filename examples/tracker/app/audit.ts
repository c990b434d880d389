import { query } from './db.js';

export interface AuditEntry {
  subject: string;
  action: string;
  confirmed: boolean;
}

export async function audit(tenant: string, { subject, action, confirmed }: AuditEntry): Promise<void> {
  const sql = 'INSERT INTO audit (tenant, subject, action, confirmed) VALUES ($1, $2, $3, $4)';
  await query(sql, tenant, subject, action, confirmed);
}

/** The newest entries come first. */
export function recentAudit(tenant: string): Promise<AuditEntry[]> {
  return query(
    'SELECT subject, action, confirmed FROM audit WHERE tenant = $1 ORDER BY id DESC LIMIT 20',
    tenant,
  );
}
