import { query } from './db.js';

export interface AuditEntry {
  subject: string;
  action: string;
  outcome: string;
}

export async function audit(tenant: string, { subject, action, outcome }: AuditEntry): Promise<void> {
  const sql = 'INSERT INTO audit (tenant, subject, action, outcome) VALUES ($1, $2, $3, $4)';
  await query(sql, tenant, subject, action, outcome);
}

/** The newest entries come first. */
export function recentAudit(tenant: string): Promise<AuditEntry[]> {
  return query(
    'SELECT subject, action, outcome FROM audit WHERE tenant = $1 ORDER BY id DESC LIMIT 20',
    tenant,
  );
}
