// Checked by `npm run types`, and never run.
import { Type as Sinclair, type Static as SinclairStatic } from '@sinclair/typebox';
import { McpServer } from 'mcp-mount';
import Type, { type Static } from 'typebox';
import { expectTypeOf } from 'vitest';

const mcp = new McpServer({ name: 'typed' });

const Order = Type.Object({
  title: Type.String(),
  copies: Type.Optional(Type.Integer()),
  even: Type.Refine(Type.Number(), (n) => n % 2 === 0),
  gift: Type.Union([Type.Boolean(), Type.Null(), Type.Literal('wrapped')]),
  format: Type.Enum(['paper', 'audio']),
  lines: Type.Array(Type.Object({ at: Type.Tuple([Type.String(), Type.Number()]) })),
  prices: Type.Record(Type.String(), Type.Number()),
  id: Type.Unsafe<`book-${number}`>(Type.String()),
  note: Type.Unknown(),
});
const Receipt = Type.Object({ state: Type.Union([Type.Literal('paid'), Type.Literal('open')]) });

mcp.tool('order', { input: Order, output: Receipt }, async (args, ctx) => {
  expectTypeOf(args).toEqualTypeOf<Static<typeof Order>>();
  const answer = await ctx.elicit('Sure?', Type.Object({ sure: Type.Boolean() }));
  if (answer.action === 'accept') expectTypeOf(answer.data).toEqualTypeOf<{ sure: boolean }>();
  return { state: 'paid' };
});
// @ts-expect-error The schema has no such state.
mcp.tool('wrong', { output: Receipt }, () => ({ state: 'lost' }));
mcp.prompt('both', { input: Type.Intersect([Order, Receipt]) }, ({ title, state }) => {
  expectTypeOf(state).toEqualTypeOf<'paid' | 'open'>();
  return title;
});

const Shelf = Type.Cyclic(
  { Shelf: Type.Object({ name: Type.String(), below: Type.Array(Type.Ref('Shelf')) }) },
  'Shelf',
);
mcp.tool('shelf', { input: Shelf }, ({ below }) => {
  expectTypeOf(below[0]!.below[0]!.name).toEqualTypeOf<string>();
});

const OlderOrder = Sinclair.Object({
  title: Sinclair.String(),
  tags: Sinclair.Optional(Sinclair.Array(Sinclair.String())),
});
const OlderReceipt = Sinclair.Object({ state: Sinclair.Literal('paid') });

mcp.tool('older', { input: OlderOrder, output: OlderReceipt }, (args) => {
  expectTypeOf(args).toEqualTypeOf<SinclairStatic<typeof OlderOrder>>();
  return { state: 'paid' };
});
// @ts-expect-error The schema has no such state.
mcp.tool('older_wrong', { output: OlderReceipt }, () => ({ state: 'lost' }));
