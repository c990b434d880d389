import { createCard, moveCard, type NewCard, type Status } from './cards.js';
import { addField } from './fields.js';
import { addUser } from './users.js';

export const DEMO_PASSWORD = 'demo';

const CARDS: [tenant: string, Status, NewCard][] = [
  ['acme', 'todo', { title: 'Export invoices as CSV', fields: { priority: 'high' } }],
  ['acme', 'todo', { title: 'Translate the help pages', fields: { priority: 'low' } }],
  ['acme', 'todo', { title: 'Remove the old billing page' }],
  ['acme', 'doing', { title: 'Fix the slow search', fields: { priority: 'high' } }],
  ['acme', 'done', { title: 'Add a dark mode', fields: { priority: 'low' } }],
  ['globex', 'todo', { title: 'Open the new warehouse', fields: { region: 'europe' } }],
  ['globex', 'doing', { title: 'Renew the freight contract', fields: { region: 'asia' } }],
];

export async function addDemoData(): Promise<void> {
  const isFirstStart = await addUser({ email: 'admin@acme.example', tenant: 'acme' }, DEMO_PASSWORD);
  if (!isFirstStart) return;
  await addUser({ email: 'admin@globex.example', tenant: 'globex' }, DEMO_PASSWORD);
  await addField('acme', { name: 'priority', choices: ['low', 'high'] });
  await addField('globex', { name: 'region', choices: ['europe', 'asia'] });
  for (const [tenant, status, card] of CARDS) {
    const { id } = await createCard(tenant, card);
    await moveCard(tenant, id, status);
  }
}
