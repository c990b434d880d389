// Runs in the chat client's frame. It reaches the tracker only by calling tools through that client.
import { App, applyDocumentTheme } from '@modelcontextprotocol/ext-apps';
import type { Card } from '../app/cards.js';
import { announce, drawCards, drawMove, drawTitle, focusCard, moves, type Column } from './draw.js';

const app = new App({ name: 'board', version: '1.0.0' });
let cards: Card[] = [];

async function move(card: Card, to: Column): Promise<void> {
  if (moves.get(card.id)?.state === 'pending') return;
  moves.set(card.id, { state: 'pending', to });
  drawMove(card);
  const result = await app
    .callServerTool({ name: 'move_card', arguments: { id: card.id, status: to.status } })
    .catch(() => undefined);
  if (!result || result.isError) {
    moves.set(card.id, { state: 'failed', to });
    return drawMove(card);
  }

  moves.delete(card.id);
  cards = cards.map((each) => (each.id === card.id ? (result.structuredContent as Card) : each));
  drawCards(cards, move);
  focusCard(card, to);
  announce(`Moved “${card.title}” to ${to.name}.`);
}

function followTheme(): void {
  const theme = app.getHostContext()?.theme;
  if (theme) applyDocumentTheme(theme);
}

app.addEventListener('toolresult', ({ isError, structuredContent }) => {
  if (isError || !structuredContent) return announce('Could not load the board.');
  const board = structuredContent as { tenant: string; cards: Card[] };
  cards = board.cards;
  moves.clear();
  drawTitle(`${board.tenant} board`);
  drawCards(cards, move);
  announce('Drag a card, or use its arrows.');
});
app.addEventListener('hostcontextchanged', followTheme);
await app.connect();
followTheme();
