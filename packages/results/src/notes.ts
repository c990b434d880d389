import type { CallToolResult } from '#core';
import type { Outline, Page } from './paginate.js';

const NEXT_CURSOR = 'mcp-mount/nextCursor';

function extentOf({ total, list }: Outline, { from, to }: Page): string {
  return `This shows ${list ? 'items' : 'characters'} ${from + 1} to ${to} of ${total}.`;
}

function withNote(result: CallToolResult, note: string): CallToolResult {
  return { ...result, content: [...result.content, { type: 'text', text: `[${note}]` }] };
}

/** Tells the model, and a program through `_meta`, how to get the next page. */
export function withCursor(
  result: CallToolResult,
  outline: Outline,
  page: Page,
  cursor: string,
): CallToolResult {
  const note = `${extentOf(outline, page)} For more, call read_more with the cursor "${cursor}".`;
  return { ...withNote(result, note), _meta: { ...result._meta, [NEXT_CURSOR]: cursor } };
}

/** Tells the model that no next page can be had. */
export function withLoss(result: CallToolResult, outline: Outline, page: Page): CallToolResult {
  return withNote(
    result,
    `${extentOf(outline, page)} The other ${outline.total - page.to} are missing, since the server could not ` +
      'keep them. Narrow your request, with a filter or a smaller limit.',
  );
}
