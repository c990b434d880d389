import { z } from 'zod';
import type { Setup } from './types.js';

/** The application that every library serves. Its schemas are built once. */
export const IDENTITY = { name: 'Bookshop', version: '1.0.0' };
export const RESOURCE = 'https://shop.example/mcp';
export const SECRET = 'benchmark'.repeat(4);
export const BOOK_TEMPLATE = 'book://{number}';
export const TENANT_HEADER = 'x-tenant';

export const scanInput = z.object({ shelves: z.number() });
export const orderInput = z.object({ titles: z.array(z.string()) });
export const confirmation = z.object({ confirm: z.boolean() });
export const CONFIRMATION_FORM = {
  type: 'object' as const,
  properties: { confirm: { type: 'boolean' as const } },
  required: ['confirm'],
};

function searchInput() {
  return z.object({
    query: z.string(),
    limit: z.number().int().min(1).max(100),
    genres: z.array(z.string()).optional(),
  });
}

export interface SearchTool {
  readonly name: string;
  readonly description: string;
  readonly input: z.ZodObject<{ query: z.ZodString }>;
}

/** With `scan` and `order`, these make `tools` tools. A tenant has that many of its own. */
export function searchTools({ tools, hasOneArgument, hasTenants }: Setup): SearchTool[] {
  return Array.from({ length: hasTenants ? tools : tools - 2 }, (_, index) => ({
    name: `search_${index}`,
    description: `Search section ${index} of the catalog by title or author.`,
    input: hasOneArgument ? z.object({ query: z.string() }) : searchInput(),
  }));
}

export function search({ query, limit = 3 }: { query: string; limit?: number }): string {
  return `Found ${limit} books matching '${query}'.`;
}

/** `order` asks about each title, under the title as its key. */
export function order(confirmations: readonly boolean[]): string {
  return confirmations.every(Boolean) ? 'Ordered.' : 'Not ordered.';
}

export function textResult(text: string): { content: [{ type: 'text'; text: string }] } {
  return { content: [{ type: 'text', text }] };
}

export function scopeNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `section-${index}:read`);
}
