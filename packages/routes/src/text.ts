import { randomUUID } from 'node:crypto';
import { quote, ToolError } from '#core';

/** Stands before a bigint's digits while they are a string. No argument can hold it, since it is never sent. */
const BIGINT_MARK = randomUUID();
const MARKED_BIGINT = new RegExp(`"${BIGINT_MARK}(-?\\d+)"`, 'g');

/** As `JSON.stringify`, but it writes a bigint as a number with all of its digits. */
export function toJson(value: unknown): string {
  const mark = (_key: string, member: unknown): unknown =>
    typeof member === 'bigint' ? `${BIGINT_MARK}${member}` : member;
  return JSON.stringify(value, mark)?.replace(MARKED_BIGINT, '$1');
}

/** One value as text. What has no plain text form is written as JSON. */
export function asText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? toJson(value) : String(value as number);
}

/** Percent-encodes text for one part of a URL or a form. */
export function escape(text: string): string {
  try {
    return encodeURIComponent(text);
  } catch {
    throw new ToolError('An argument holds half of a Unicode surrogate pair. Send whole characters.');
  }
}

export function isBase64(value: unknown): boolean {
  const text = asText(value).replace(/\s/g, '');
  return /^[\w+/-]*={0,2}$/.test(text) && text.replace(/=/g, '').length % 4 !== 1;
}

/** The bytes of the file that the argument `name` gives. */
export function decodeBase64(name: string, value: unknown): Buffer {
  if (isBase64(value)) return Buffer.from(asText(value), 'base64');
  throw new ToolError(`${quote(name)} is a file. Give its bytes in base64.`);
}
