import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { toolResult } from 'mcp-mount';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { cursorOf, newServer, noteOf, pagesFrom, textOf } from './support.js';

const MAX_CHARS = 300;

/** Rich in what could mislead a cutter. */
const awkward = (maxLength) =>
  fc.string({ unit: fc.constantFrom(...'ab ,:"\\[]{}\n\r\0é'.split(''), '📚'), maxLength, size: 'max' });
const value = fc.oneof(
  awkward(8),
  fc.jsonValue({ maxDepth: 1 }).filter((each) => JSON.stringify(each).length < 60),
  fc.record({ id: fc.nat(99), tags: fc.array(awkward(2), { maxLength: 2 }) }),
);
const list = fc.array(value, { minLength: 40, maxLength: 60, size: 'max' });
const asSent = (given) => JSON.parse(JSON.stringify(given));

describe.each(ERAS)('the official client of %s', (era) => {
  // Pages are cut alike in both eras, so each gets samples of its own.
  const runs = { seed: ERAS.indexOf(era), numRuns: 15 };

  /** Gives a function that has a tool return a value, and gives all pages, each checked against the limit. */
  async function start(options = {}) {
    let returned;
    const server = newServer({ maxChars: MAX_CHARS });
    server.tool('get', options, () => returned);
    const client = await connectOfficial((await FASTIFY.start({ server })).url, { era });
    // The client checks a result against the output schema only once it has listed the tool.
    await client.listTools();
    const call = (name, args) => client.callTool({ name, arguments: args });
    return async (given) => {
      returned = given;
      const pages = await pagesFrom(call('get', {}), { call });
      for (const page of pages) {
        expect(page.isError).toBeFalsy();
        expect(textOf(page).length).toBeLessThanOrEqual(MAX_CHARS);
        if (cursorOf(page)) expect(noteOf(page)).toContain(cursorOf(page));
      }
      return pages;
    };
  }

  test('gets any text back from its pages, with no line broken that fits on one', async () => {
    const pagesOf = await start();
    const unbroken = fc.string({ unit: fc.constantFrom('x', '📚'), maxLength: 500, size: 'max' });
    const texts = fc.array(fc.oneof(awkward(200), unbroken), { maxLength: 6 }).map((parts) => parts.join(''));
    const property = fc.asyncProperty(texts, async (text) => {
      const pieces = (await pagesOf(text)).map(textOf);
      expect(pieces.join('')).toBe(text);
      expect(pieces.length > 1).toBe(text.length > MAX_CHARS);
      for (const piece of pieces.slice(0, -1)) expect(piece).toMatch(/\n$|^[^\n]{299,}$/);
    });
    await fc.assert(property, runs);
  });

  test('gets a list back from pages of one shape, in the text and in structuredContent', async () => {
    const output = z.object({
      name: z.string(),
      data: z.object({ items: z.array(z.unknown()) }),
      ids: z.array(z.int()),
    });
    const pagesOf = await start({ output });
    const property = fc.asyncProperty(awkward(10), list, async (name, items) => {
      const shaped = (some) => asSent({ name, data: { items: some }, ids: [1, 2] });
      const pages = await pagesOf(shaped(items));
      expect(pages.length).toBeGreaterThan(1);
      const parts = pages.map((page) => page.structuredContent.data.items);
      expect(pages.map((page) => page.structuredContent)).toEqual(parts.map(shaped));
      expect(pages.map((page) => JSON.parse(textOf(page)))).toEqual(parts.map(shaped));
      expect(parts.flat(1)).toEqual(asSent(items));
    });
    await fc.assert(property, runs);
  });

  test('gets a bare list back, from indented text beside structuredContent too', async () => {
    const pagesOf = await start({ output: z.array(z.unknown()) });
    const property = fc.asyncProperty(list, fc.nat(2), async (items, indent) => {
      const content = [{ type: 'text', text: JSON.stringify(items, null, indent) }];
      const pages = await pagesOf(indent ? toolResult({ content, structuredContent: items }) : items);
      const itemsIn = (json) => json.result ?? json;
      expect(pages.flatMap((page) => itemsIn(page.structuredContent))).toEqual(asSent(items));
      expect(pages.flatMap((page) => itemsIn(JSON.parse(textOf(page))))).toEqual(asSent(items));
    });
    await fc.assert(property, runs);
  });

  test('gets any JSON back, whole in structuredContent where its text is paged', async () => {
    const pagesOf = await start({ output: z.object({ any: z.unknown() }) });
    const { json } = fc.letrec((tie) => ({
      json: fc.oneof(
        { maxDepth: 3 },
        awkward(150),
        list,
        fc.array(tie('json'), { maxLength: 3 }),
        fc.record({ a: tie('json'), b: tie('json') }),
      ),
    }));
    /** Pages of one shape differ in one array alone, whose items are put end to end. */
    function join(parts) {
      const texts = new Set(parts.map((part) => JSON.stringify(part)));
      if (texts.size === 1) return parts[0];
      if (!Array.isArray(parts[0]))
        return Object.fromEntries(
          Object.keys(parts[0]).map((key) => [key, join(parts.map((part) => part[key]))]),
        );
      return parts.flat(1);
    }
    const kinds = new Set();
    const property = fc.asyncProperty(json, async (any) => {
      // An array of one item is looked into, which `join` could not tell from pages of one item each.
      fc.pre(!hasLoneContainer(any));
      const whole = asSent({ any });
      const pages = await pagesOf(whole);
      const isText = pages.at(-1).structuredContent === undefined;
      kinds.add(pages.length === 1 ? 'whole' : isText ? 'text' : 'items');
      const texts = pages.map(textOf);
      expect(isText ? JSON.parse(texts.join('')) : join(texts.map((text) => JSON.parse(text)))).toEqual(
        whole,
      );
      expect(join(pages.flatMap((page) => page.structuredContent ?? []))).toEqual(whole);
    });
    await fc.assert(property, runs);
    expect(kinds).toEqual(new Set(['whole', 'text', 'items']));
  });
});

function hasLoneContainer(json) {
  if (typeof json !== 'object' || json === null) return false;
  const isLone = Array.isArray(json) && json.length === 1 && JSON.stringify(json).length > MAX_CHARS / 2;
  return isLone || Object.values(json).some(hasLoneContainer);
}
