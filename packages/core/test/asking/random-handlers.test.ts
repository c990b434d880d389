import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { ask, tracedServer } from './server.js';
import { accept, converse } from './user.js';

const { program } = fc.letrec((tie) => {
  const parts = fc.array(tie('program'), { minLength: 2, maxLength: 3 });
  return {
    program: fc.oneof(
      { maxDepth: 3 },
      fc.record({ kind: fc.constantFrom('ask', 'askWithKey', 'step', 'slowStep', 'pause') }),
      { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom('inTurn', 'together', 'settled'), parts }) },
      fc.record({ kind: fc.constantFrom('caught', 'resolver'), parts: fc.tuple(tie('program')) }),
    ),
  };
});

/** A short word that depends on all of the text, so that a wrong value shows in every later question. */
const hash = (text) =>
  Buffer.from(text)
    .reduce((sum, byte) => (sum * 31 + byte) % 999_983, 7)
    .toString(36);

/** Runs a program. Each part gets the value of the one before it, and is named by its path. */
async function perform({ kind, parts }, path, before, ctx) {
  const label = `${path} after ${hash(before)}`;
  const part = (index, value = before, partCtx = ctx) =>
    perform(parts[index], `${path}.${index}`, value, partCtx);
  const all = () => parts.map((_part, index) => part(index));
  switch (kind) {
    case 'ask':
      return ask(ctx, label);
    case 'askWithKey':
      return ask(ctx, label, { key: path });
    case 'step':
      return ctx.step(path, () => effect(label));
    case 'slowStep':
      return ctx.step(path, () => delay(2).then(() => effect(label)));
    case 'pause':
      return delay(1, before);
    case 'inTurn':
      return parts.reduce(
        (previous, _part, index) => previous.then((value) => part(index, value)),
        Promise.resolve(before),
      );
    case 'together':
      return (await Promise.all(all())).join();
    case 'settled':
      return (await Promise.allSettled(all())).map(({ value }) => value ?? 'lost').join();
    case 'caught':
      return part(0).catch(() => 'lost');
    case 'resolver':
      return ctx.resolve((_args, inner) => part(0, before, inner));
  }
}

const sorted = (labels) => labels.toSorted((a, b) => a.localeCompare(b));

let effects = [];

function effect(label) {
  effects.push(label);
  return hash(label);
}

/** What the program does if a question really is a pause. */
async function withoutReplay(handler) {
  const asked = [];
  const ctx = {
    elicit: async (message) => (asked.push(message), { action: 'accept', data: { word: hash(message) } }),
    step: async (_key, work) => work(),
    resolve: async (resolver) => resolver({}, ctx),
  };
  effects = [];
  return { text: await perform(handler, 'p', '', ctx), asked: sorted(asked), effects: sorted(effects) };
}

/** One branch ends the handler while another swallows the round's end, and then looks like one that never saw it. */
function mayAskInVain({ kind, parts = [] }) {
  return kind === 'together' ? /settled|caught/.test(JSON.stringify(parts)) : parts.some(mayAskInVain);
}

test.each([false, true])(
  'with replay: %s, random handlers ask each question once and run each step once, in both eras',
  async (replay) => {
    const { mcp } = tracedServer({ replay });
    mcp.tool('perform', { input: { type: 'object' } }, ({ handler }, ctx) => perform(handler, 'p', '', ctx));
    const { url } = await FASTIFY.start({ server: mcp });
    const clients = await Promise.all(
      ERAS.map((era) => connectOfficial(url, { era, inputRequired: { maxRounds: 32 } })),
    );
    const answer = ({ message }) => accept(hash(message));

    const behavesAsAPause = fc.asyncProperty(program, async (handler) => {
      const expected = await withoutReplay(handler);
      for (const client of clients) {
        effects = [];
        const { text, asked } = await converse(client, 'perform', { args: { handler }, answer });
        const counted =
          replay && mayAskInVain(handler) ? asked.filter((each) => expected.asked.includes(each)) : asked;
        expect({ text, asked: sorted(counted), effects: sorted(effects) }).toEqual(expected);
      }
    });
    await fc.assert(behavesAsAPause, { seed: 20260728, numRuns: replay ? 100 : 30 });
  },
);
