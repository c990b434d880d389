import { McpServer, ToolError, type Context } from 'mcp-mount';
import { z } from 'zod';
import { Stock, type Book } from './stock.js';

const Order = z.object({ title: z.string() });
type Order = z.infer<typeof Order>;

const Delivery = z.object({
  speed: z.union([
    z.literal('post').meta({ title: 'By post' }),
    z.literal('courier').meta({ title: 'By courier' }),
  ]),
});

export function createServer(): McpServer {
  const mcp = new McpServer({ name: 'Bookshop' });
  const stock = new Stock();

  async function book({ title }: Order): Promise<Book> {
    const found = await stock.find(title);
    if (!found) throw new ToolError(`We do not sell ${title}.`);
    return found;
  }

  async function postage(_order: Order, ctx: Context<unknown, unknown, Order>): Promise<number> {
    const { title } = await ctx.resolve(book);
    const answer = await ctx.elicit(`How shall we send ${title}?`, Delivery);
    if (answer.action !== 'accept') throw new ToolError('No delivery was chosen.');
    return answer.data.speed === 'courier' ? 9 : 3;
  }

  mcp.tool(
    'order_book',
    { description: 'Order a book.', input: Order, deps: { book, postage }, requires: { elicitation: {} } },
    async ({ title }, ctx) => {
      const ticket = await stock.hold(ctx.deps.book);
      const total = ctx.deps.book.price + ctx.deps.postage;
      const answer = await ctx.elicit(`Pay ${total} for ${title}?`, z.object({ confirm: z.boolean() }));
      return answer.action === 'accept' && answer.data.confirm
        ? `Ordered. Your ticket is ${ticket}.`
        : 'No order was placed.';
    },
  );

  return mcp;
}
