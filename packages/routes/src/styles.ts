import { isObject, quote, ToolError } from '#core';
import { asText, escape, toJson } from './text.js';

/** One of OpenAPI's ways to write a value in a URL. `json` stands for a parameter with JSON `content`. */
export interface Style {
  readonly name: string;
  readonly explode: boolean;
  readonly allowReserved?: boolean;
}

export const SIMPLE: Style = { name: 'simple', explode: false };
export const FORM: Style = { name: 'form', explode: true };
export const JSON_STYLE: Style = { name: 'json', explode: false };
const DEEP_OBJECT: Style = { name: 'deepObject', explode: true };

/** These travel percent-encoded, so a server cannot tell them from the same character inside an item. */
const DELIMITERS = new Map([
  ['spaceDelimited', ' '],
  ['pipeDelimited', '|'],
  ['tabDelimited', '\t'],
]);

export const STYLES_BY_PLACE = {
  path: ['simple', 'label', 'matrix', 'json', ...DELIMITERS.keys()],
  query: ['form', 'deepObject', 'json', ...DELIMITERS.keys()],
};

/** The reserved characters that cannot end or split a value in a query. */
const HARMLESS_RESERVED = /%(?:3A|2F|3F|40|24|2C)/g;

type Escape = (text: string) => string;
export type Pair = readonly [name: string, value: string];

/** Outside OpenAPI, an array in a query repeats its name, and an object is written with brackets. */
export function queryStyleFor(hasObjects: boolean): Style {
  return hasObjects ? DEEP_OBJECT : FORM;
}

export function hasMembers(value: unknown): value is object {
  return isObject(value) && !(value instanceof Date);
}

/** A URL has no way to write `null`, so such a member is left out. */
function membersOf(value: object): [string, unknown][] {
  return Object.entries(value).filter(([, member]) => member != null);
}

/** The texts of an array's items, of an object's names and values in turn, or of one plain value. */
function itemsOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.filter((item) => item != null).map(asText);
  return hasMembers(value) ? membersOf(value).flat().map(asText) : [asText(value)];
}

function joinItems(name: string, value: unknown, style: Style, write: Escape): string {
  const items = itemsOf(value);
  const delimiter = DELIMITERS.get(style.name);
  if (delimiter === undefined) return items.map(write).join(',');
  if (typeof value === 'object' && items.some((item) => item.includes(delimiter))) {
    throw new ToolError(`The items of ${quote(name)} cannot hold ${quote(delimiter)}, which separates them.`);
  }
  return write(items.join(delimiter));
}

/** `a[b][c]=1`. Arrays, which OpenAPI leaves open, are written as qs, Rails and PHP read them. */
function deepPairs(name: string, value: unknown): Pair[] {
  if (value == null) return [];
  if (Array.isArray(value)) {
    return value.flatMap((item, index) =>
      deepPairs(`${name}[${typeof item === 'object' ? index : ''}]`, item),
    );
  }
  if (!hasMembers(value)) return [[name, asText(value)]];
  return membersOf(value).flatMap(([key, member]) => deepPairs(`${name}[${key}]`, member));
}

function explodedPairs(name: string, value: unknown): Pair[] {
  const members = hasMembers(value) ? membersOf(value) : [[name, value] as const];
  return members.flatMap(([key, member]) => itemsOf([member].flat()).map((item): Pair => [key, item]));
}

/** The pairs that stand for a value in a query or a form. `write` escapes each name and value. */
export function toPairs(name: string, value: unknown, style: Style, write: Escape): Pair[] {
  if (style.name === 'json') return [[write(name), write(toJson(value))]];
  if (value == null) return [];
  if (typeof value !== 'object') return [[write(name), write(asText(value))]];
  if (style.name !== 'deepObject' && !style.explode) {
    return itemsOf(value).length === 0 ? [] : [[write(name), joinItems(name, value, style, write)]];
  }
  const pairs = style.name === 'deepObject' ? deepPairs(name, value) : explodedPairs(name, value);
  return pairs.map(([key, text]) => [write(key), write(text)]);
}

function escapeUnreserved(text: string): string {
  return escape(text).replace(HARMLESS_RESERVED, decodeURIComponent);
}

/** A value as the `name=value` parts of a query or of a URL-encoded form. */
export function toQueryParts(name: string, value: unknown, style: Style): string[] {
  const write = style.allowReserved ? escapeUnreserved : escape;
  return toPairs(name, value, style, write).map(([key, text]) => `${key}=${text}`);
}

/** A value as it stands in a path, percent-encoded. */
export function toPathText(name: string, value: unknown, style: Style): string {
  if (style.name === 'json') return escape(toJson(value));
  if (style.name === 'matrix') {
    return toPairs(name, value, style, escape)
      .map(([key, text]) => (text === '' ? `;${key}` : `;${key}=${text}`))
      .join('');
  }
  const mark = style.name === 'label' ? '.' : '';
  if (!style.explode || typeof value !== 'object') return mark + joinItems(name, value, style, escape);
  const write = mark ? (text: string) => escape(text).replaceAll('.', '%2E') : escape;
  const items = hasMembers(value)
    ? explodedPairs(name, value).map((pair) => pair.map(write).join('='))
    : itemsOf(value).map(write);
  return mark + items.join(mark || ',');
}
