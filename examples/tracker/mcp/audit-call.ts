import type { CallReport } from 'mcp-mount';
import { audit } from '../app/audit.js';

export async function auditCall({ tool, arguments: args, auth, outcome }: CallReport): Promise<void> {
  if (!auth?.tenant) return;
  await audit(auth.tenant, { subject: auth.subject, action: `${tool} ${JSON.stringify(args)}`, outcome });
}
