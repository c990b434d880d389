import { defineEvent } from 'mcp-mount/events';
import { z } from 'zod';
import { Status } from '../app/cards.js';

export const cardMoved = defineEvent('card.moved', {
  description: 'A card has moved to another column.',
  input: z.object({ status: Status.optional() }),
  payload: z.object({ id: z.int(), title: z.string(), status: Status }),
  scopes: ['cards:read'],
  match: (card, { status }) => !status || card.status === status,
});
