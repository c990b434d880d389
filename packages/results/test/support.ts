import { McpServer } from 'mcp-mount';
import { resultPages } from 'mcp-mount/results';
import { recordingLogger } from '@mcp-mount/test-support/logger';

export const cursorOf = (page) => page._meta?.['mcp-mount/nextCursor'];
export const noteOf = (page) => page.content.at(-1).text;

/** The blocks of a page besides its note. */
export const blocksOf = (page) => (cursorOf(page) ? page.content.slice(0, -1) : page.content);
export const textOf = (page) =>
  blocksOf(page)
    .map((block) => block.text ?? block.resource?.text ?? '')
    .join('');

export const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, title: `Card ${id}` }));
export const lines = (count) => Array.from({ length: count }, (_, n) => `Line ${n}\n`).join('');

/** A server with pages of 200 characters, whose log is kept in `logger.lines`. */
export function newServer({ maxChars = 200, extensions = [], ...options } = {}) {
  const logger = recordingLogger();
  const all = [resultPages({ maxChars }), ...extensions];
  return Object.assign(new McpServer({ name: 'Cards', logger, extensions: all, ...options }), { logger });
}

/** A first page and all that follow it. `client` is a wire client, or anything else with such a `call`. */
export async function pagesFrom(first, client) {
  const pages = [await first];
  while (cursorOf(pages.at(-1)))
    pages.push(await client.call('read_more', { cursor: cursorOf(pages.at(-1)) }));
  return pages;
}
