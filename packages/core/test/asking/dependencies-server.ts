import { setTimeout as delay } from 'node:timers/promises';
import { isSuspension, ToolError } from 'mcp-mount';
import { z } from 'zod';
import { ask, tracedServer } from './server.js';

export function createServer(options) {
  const { mcp, note } = tracedServer(options);
  const input = z.object({ title: z.string().trim(), copies: z.int().default(1) });
  const showDeps = (_args, ctx) => JSON.stringify(ctx.deps);

  const book = async (args) => (await delay(1), note(`${args.copies} ${args.title}`));
  const price = async (_args, ctx) => `price of ${await ctx.resolve(book)}`;
  const stock = async (_args, ctx) => `stock of ${await ctx.resolve(book)}`;
  mcp.tool('diamond', { input, deps: { price, stock } }, async (_args, ctx) =>
    JSON.stringify({ ...ctx.deps, book: await ctx.resolve(book), word: await ask(ctx, 'A') }),
  );
  mcp.tool('open', { input: { type: 'object' }, deps: { role: () => 'reader' } }, showDeps);
  mcp.tool('scoped', { input, scopes: ['buy'], deps: { book } }, showDeps);
  mcp.tool('hidden', { input, visible: () => false, deps: { book } }, showDeps);

  const quick = (_args, ctx) => (note('round'), ask(ctx, 'A'));
  const slow = (_args, ctx) => delay(20).then(() => ask(ctx, 'B'));
  const afterQuick = async (_args, ctx) => ask(ctx, `C${await ctx.resolve(quick)}`);
  mcp.tool(
    'siblings',
    { deps: { quick, slow, afterQuick } },
    (args, ctx) => (note('handler'), showDeps(args, ctx)),
  );

  const swallows = (_args, ctx) => ask(ctx, 'A').catch(() => 'lost');
  const rethrows = (_args, ctx) => ask(ctx, 'B').catch(() => Promise.reject(new Error('Another error')));
  const next = (_args, ctx) => ctx.resolve(rethrows).catch((error) => note(isSuspension(error)));
  mcp.tool('swallows', { deps: { swallows } }, (_args, ctx) => note(ctx.deps.swallows));
  mcp.tool('rethrows', { deps: { next } }, showDeps);

  const soldOut = () => {
    throw new ToolError('Sold out.');
  };
  mcp.tool('stops', { deps: { soldOut, slow } }, () => note('handler'));
  mcp.tool('crashes', { deps: { secret: () => Promise.reject(new Error('password')) } }, showDeps);

  const hen = async (_args, ctx) => (await delay(1), ctx.resolve(egg));
  const egg = async (_args, ctx) => (await delay(1), ctx.resolve(hen));
  const self = (_args, ctx) => ctx.resolve(self);
  mcp.tool('cycle', { deps: { hen } }, showDeps);
  mcp.tool('cycleFromBothEnds', { deps: { hen, egg } }, showDeps);
  mcp.tool('cycleOfOne', { deps: { self } }, showDeps);
  mcp.tool('cycleInHandler', {}, (_args, ctx) => {
    const ping = () => delay(1).then(() => ctx.resolve(pong));
    const pong = () => delay(1).then(() => ctx.resolve(ping));
    return ctx.resolve(ping);
  });
  mcp.tool('diamondInHandler', {}, async (_args, ctx) => {
    const base = () => delay(1, note('base'));
    const [left, right] = [() => ctx.resolve(base), () => delay(1).then(() => ctx.resolve(left))];
    return (await Promise.all([left, right, base].map(ctx.resolve))).join();
  });
  mcp.tool('notAResolver', {}, (_args, ctx) => ctx.resolve('book'));

  const titleOf = (args) => note(args.title);
  const reader = () => note('reader');
  mcp.prompt('review', { input }, (_args, ctx) => ctx.resolve(titleOf));
  mcp.resource('books://{title}', {}, (_variables, ctx) => ctx.resolve(titleOf));
  mcp.resource('me://name', {}, (_variables, ctx) => ctx.resolve(reader));
  mcp.tool('reads', { input, deps: { titleOf, reader } }, async (_args, ctx) => {
    const blocks = await Promise.all(
      ['books://Emma', 'books://Ulysses', 'books://Emma', 'me://name'].map(ctx.readResource),
    );
    return blocks.map(([{ content }]) => content).join();
  });
  const member = async (_args, ctx) => [await ctx.step('join', () => note('joined')), await ask(ctx, 'A')];
  mcp.resource('shelf://{row}', {}, (_variables, ctx) => ctx.resolve(member));
  mcp.tool('shares', { input, deps: { titleOf, member } }, async (_args, ctx) => {
    const blocks = await Promise.all(['books://Dune', 'shelf://1', 'shelf://2'].map(ctx.readResource));
    return blocks.map(([{ content }]) => content).join();
  });
  const other = ({ side }, ctx) => ctx.readResource(`loop://${side === 'left' ? 'right' : 'left'}`);
  mcp.resource('loop://{side}', {}, (_variables, ctx) => ctx.resolve(other));
  mcp.tool('cycleOfReads', {}, (_args, ctx) => ctx.readResource('loop://left'));
  return mcp;
}
