import { defineTool } from 'mcp-mount';
import { z } from 'zod';
import { createCard, Title } from '../app/cards.js';
import { callerOf } from './login.js';

export const importCards = defineTool(
  'import_cards',
  {
    title: 'Import cards',
    description: 'Create many cards at once, one for each title.',
    input: z.object({ titles: z.array(Title).min(1).max(200) }),
    scopes: ['cards:write'],
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
    task: 'optional',
  },
  async ({ titles }, ctx) => {
    const { tenant } = callerOf(ctx);
    for (const [index, title] of titles.entries()) {
      ctx.signal.throwIfAborted();
      await ctx.reportProgress(index, titles.length, `Importing card ${index + 1} of ${titles.length}`);
      await ctx.step(`card ${index}`, ({ idempotencyKey }) => createCard(tenant, { title }, idempotencyKey));
    }
    return `Imported ${titles.length} cards.`;
  },
);
