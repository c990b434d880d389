import { encodeJson, type CallToolResult, type ContentBlock } from '#core';
import { JsonList, type Items } from './json-list.js';
import { charsOf, textOf, textPages, withText } from './text-pages.js';

/** What all pages of one result have in common. */
export interface Outline {
  /** How many items, or else characters, the whole has. */
  readonly total: number;
  /** For JSON that is cut between items: what stands around those of each page. */
  readonly list?: { readonly before: string; readonly after: string; readonly isStructured: boolean };
}

/** It holds the items or characters from one index up to and without another. */
export interface Page {
  readonly from: number;
  readonly to: number;
  /** For a list this is one block, with only the page's items as its text. */
  readonly content: readonly ContentBlock[];
}

export interface Paginated {
  readonly outline: Outline;
  /** The result with only its first page, and no note. */
  readonly first: CallToolResult;
  /** All pages, the first among them. */
  readonly pages: readonly Page[];
}

/** Whether a client would take this as the tool's `structuredContent`. */
export type Accepts = (structuredContent: unknown) => boolean;

/** With less of a page left for items, the model would read the text around them over and over. */
const LEAST_SHARE_OF_ITEMS = 0.1;

/** Gives `undefined` if one of the items is too long for a page. */
function itemsByPage(list: JsonList, maxChars: number): Items[] | undefined {
  const all: Items[] = [];
  for (let from = 0; from < list.length; from = all.at(-1)!.to) {
    const items = list.take(from, maxChars);
    if (!items) return undefined;
    all.push(items);
  }
  return all;
}

/**
 * If `structuredContent` repeats this JSON, gives the way from a page's value to its own. For a client that takes
 * only objects, the value may be wrapped there and bare in the text.
 */
function mirrorOf(structuredContent: unknown, json: string): ((value: unknown) => unknown) | undefined {
  if (structuredContent === undefined) return undefined;
  const whole = encodeJson(structuredContent);
  const mirrors = [(value: unknown) => value, (result: unknown) => ({ result })];
  return whole === json
    ? mirrors[0]
    : mirrors.find((mirror) => encodeJson(mirror(JSON.parse(json))) === whole);
}

/** Cuts the JSON in the longest block between items. The other blocks stay on the first page. */
function byItems(result: CallToolResult, maxChars: number, accepts: Accepts): Paginated | undefined {
  const block = result.content.reduce((a, b) => (textOf(b).length > textOf(a).length ? b : a));
  const json = textOf(block);
  const list = JsonList.of(json);
  if (!list) return undefined;
  const { before, after, length: total } = list;
  const room = maxChars - (charsOf(result.content) - json.length);
  const hasRoom = room - before.length - after.length >= maxChars * LEAST_SHARE_OF_ITEMS;
  const parts = hasRoom && itemsByPage(list, room);
  if (!parts) return undefined;

  const start = list.with(parts[0]!);
  const first = {
    ...result,
    content: result.content.with(result.content.indexOf(block), withText(block, start)),
  };
  const mirror = mirrorOf(result.structuredContent, json);
  if (mirror) {
    first.structuredContent = mirror(JSON.parse(start));
    if (!accepts(first.structuredContent)) return undefined;
  }
  return {
    outline: { total, list: { before, after, isStructured: mirror !== undefined } },
    first,
    pages: parts.map(({ from, to, text }) => ({ from, to, content: [withText(block, text)] })),
  };
}

function byText(result: CallToolResult, maxChars: number): Paginated {
  let total = 0;
  const pages = Array.from(textPages(result.content, maxChars), (content) => ({
    from: total,
    to: (total += charsOf(content)),
    content,
  }));
  return { outline: { total }, first: { ...result, content: pages[0]!.content }, pages };
}

/** Splits a result that has more than `maxChars` of text into two or more pages. */
export function paginate(result: CallToolResult, maxChars: number, accepts: Accepts): Paginated {
  return byItems(result, maxChars, accepts) ?? byText(result, maxChars);
}

/** A page after the first as a result, without its note. */
export function resultOf({ list }: Outline, { content }: Page): CallToolResult {
  if (!list) return { content: [...content] };
  const json = list.before + textOf(content[0]!) + list.after;
  const page = { content: [withText(content[0]!, json)] };
  return list.isStructured ? { ...page, structuredContent: JSON.parse(json) } : page;
}
