import { McpServer, type Auth } from 'mcp-mount';
import { rateLimit } from 'mcp-mount/limits';
import { z } from 'zod';

const isStaff = (auth: Auth | null): boolean => auth?.claims.role === 'staff';

export function createShop(secret: string | undefined): McpServer {
  const mcp = new McpServer({
    name: 'Bookshop',
    secrets: secret ? [secret] : undefined,
    extensions: [rateLimit({ limit: 60, windowMs: 60_000 })],
  });

  mcp.tool(
    'my_orders',
    { description: 'List your orders.', scopes: ['books:read'] },
    (_args, ctx) => `${ctx.auth?.subject} has no open orders.`,
  );

  // Listed for all. A call without the scope gets 403, and the client asks its user to grant it.
  mcp.tool(
    'order_book',
    { description: 'Order a book.', input: z.object({ title: z.string() }), scopes: ['books:write'] },
    ({ title }, ctx) => `Ordered ${title} for ${ctx.auth?.subject}.`,
  );

  // To everyone else it does not exist.
  mcp.tool('sales_report', { description: "Today's sales.", visible: isStaff }, () => '12 books sold.');

  return mcp;
}
