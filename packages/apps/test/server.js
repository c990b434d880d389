import { McpServer } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { z } from 'zod';

const PAGES = [['Emma', 'Dune'], ['Ulysses']];
const output = z.object({ page: z.number(), titles: z.array(z.string()) });
const pageOf = (page) => ({ page, titles: PAGES[page - 1] });

export const FRAME = {
  csp: { connectDomains: ['https://api.shop.example'], resourceDomains: ['https://*.shop.example'] },
  permissions: { clipboardWrite: {} },
  domain: 'shop.example',
  prefersBorder: false,
};

export function createServer({ html = '<!doctype html><p>Sales', frame = FRAME, ...options } = {}) {
  const view = defineView('ui://shop/sales', { name: 'sales', ...frame }, () => html);
  return new McpServer({ name: 'shop', ...options })
    .tool('sales', { output, view, _meta: { 'shop.example/team': 'books' } }, () => pageOf(1))
    .tool(
      'next_page',
      { input: z.object({ page: z.number() }), output, view, visibility: ['app'] },
      ({ page }) => pageOf(page + 1),
    );
}
