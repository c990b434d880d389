import { McpServer } from 'mcp-mount';
import { postgresBackend } from 'mcp-mount/postgres';
import { redisBackend } from 'mcp-mount/redis';
import { z } from 'zod';

/** Every replica runs this same server. `backend` is all that makes them one. */
export function createBookshop(replica: string, url: string): McpServer {
  const backend = url.startsWith('postgres') ? postgresBackend({ url }) : redisBackend({ url });
  const mcp = new McpServer({ name: 'Bookshop', backend });

  mcp.tool(
    'search_books',
    { description: 'Search the catalog by title or author.', input: z.object({ query: z.string() }) },
    ({ query }) => `[${replica}] Found 3 books matching '${query}'.`,
  );

  mcp.tool(
    'order_book',
    { description: 'Order a book, once the user confirms.', input: z.object({ title: z.string() }) },
    async ({ title }, ctx) => {
      const heldBy = await ctx.step('hold', () => replica);
      const answer = await ctx.elicit(`Order ${title}?`, z.object({ confirm: z.boolean() }));
      const isConfirmed = answer.action === 'accept' && answer.data.confirm;
      return isConfirmed ? `[${replica}] Ordered ${title}, held by ${heldBy}.` : 'No order was placed.';
    },
  );

  mcp.tool(
    'recommend_book',
    { description: 'Recommend a book.', enabled: false },
    () => `[${replica}] Try 'Dune'.`,
  );

  mcp.tool('enable_recommendations', { description: 'Switch on the recommendation tool.' }, async () => {
    await mcp.enableTool('recommend_book');
    return `[${replica}] Recommendations are now available on every replica.`;
  });

  return mcp;
}
