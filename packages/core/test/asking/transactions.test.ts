import { McpServer } from 'mcp-mount';
import { Client } from 'pg';
import { beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { startPostgres } from '@mcp-mount/test-support/postgres';
import { programPath } from '@mcp-mount/test-support/programs';

let postgres;
let db;

async function transaction(work) {
  await db.query('begin');
  try {
    const value = await work(db);
    await db.query('commit');
    return value;
  } catch (error) {
    await db.query('rollback');
    throw error;
  }
}

async function insertOrder(tx) {
  const { rows } = await tx.query("insert into orders (title) values ('Dune') returning id");
  await tx.query('insert into ledger values ($1)', [rows[0].id]);
  return rows[0].id;
}

const askToWrap = (ctx) => ctx.elicit('Wrap it as a gift?', z.object({ wrap: z.boolean() }));

describe.runIf(programPath('postgres')).each([MODERN, LEGACY])(
  'a database transaction, for a client of %s,',
  (era) => {
    beforeSuite(async () => {
      postgres = await startPostgres();
      db = new Client(postgres.url);
      await db.connect();
      whenFinished(() => db.end());
      await db.query('create table orders (id serial, title text); create table ledger (order_id int)');
    });
    beforeEach(() => db.query('truncate orders, ledger restart identity'));

    async function order(handler, replay) {
      const server = new McpServer({ name: 'Shop', replay }).tool('order', {}, (_args, ctx) => handler(ctx));
      const site = await FASTIFY.start({ server });
      const client = await connectOfficial(site.url, { era });
      client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { wrap: true } }));
      const result = await client.callTool({ name: 'order', arguments: {} });
      const rows = await postgres.query('select id from orders join ledger on id = order_id');
      return { text: textOf(result), stored: rows.map(({ id }) => id) };
    }

    test('is committed once under replay when the whole of it is inside a step', async () => {
      const outcome = await order(async (ctx) => {
        const id = await ctx.step('create', () => transaction(insertOrder));
        await askToWrap(ctx);
        return `Created ${id}`;
      }, true);
      expect(outcome).toEqual({ text: 'Created 1', stored: [1] });
    });

    test('that surrounds a step and a question is committed once', async () => {
      const outcome = await order((ctx) =>
        transaction(async (tx) => {
          const id = await ctx.step('create', () => insertOrder(tx));
          await askToWrap(ctx);
          return `Created ${id}`;
        }),
      );
      expect(outcome).toEqual({ text: 'Created 1', stored: [1] });
    });
  },
);
