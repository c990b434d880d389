import { PGlite } from '@electric-sql/pglite';
import { McpServer } from 'mcp-mount';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';

let db;
beforeAll(async () => {
  db = await PGlite.create();
  await db.exec('create table orders (id serial, title text); create table ledger (order_id int)');
});
beforeEach(() => db.exec('truncate orders, ledger restart identity'));
afterAll(() => db.close());

async function insertOrder(tx) {
  const { rows } = await tx.query("insert into orders (title) values ('Dune') returning id");
  await tx.query('insert into ledger values ($1)', [rows[0].id]);
  return rows[0].id;
}

const askToWrap = (ctx) => ctx.elicit('Wrap it as a gift?', z.object({ wrap: z.boolean() }));

describe.each([MODERN, LEGACY])('a database transaction, for a client of %s,', (era) => {
  async function order(handler, replay) {
    const server = new McpServer({ name: 'Shop', replay }).tool('order', {}, (_args, ctx) => handler(ctx));
    const site = await FASTIFY.start({ server });
    const client = await connectOfficial(site.url, { era });
    client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { wrap: true } }));
    const result = await client.callTool({ name: 'order', arguments: {} });
    const { rows } = await db.query('select id from orders join ledger on id = order_id');
    return { text: textOf(result), stored: rows.map(({ id }) => id) };
  }

  test('is committed once under replay when the whole of it is inside a step', async () => {
    const outcome = await order(async (ctx) => {
      const id = await ctx.step('create', () => db.transaction(insertOrder));
      await askToWrap(ctx);
      return `Created ${id}`;
    }, true);
    expect(outcome).toEqual({ text: 'Created 1', stored: [1] });
  });

  test('that surrounds a step and a question is committed once', async () => {
    const outcome = await order((ctx) =>
      db.transaction(async (tx) => {
        const id = await ctx.step('create', () => insertOrder(tx));
        await askToWrap(ctx);
        return `Created ${id}`;
      }),
    );
    expect(outcome).toEqual({ text: 'Created 1', stored: [1] });
  });
});
