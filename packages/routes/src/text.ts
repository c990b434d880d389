import { ToolError } from '#core';

/** One value as text. What has no plain text form is written as JSON. */
export function asText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
}

/** Percent-encodes text for one part of a URL or a form. */
export function escape(text: string): string {
  try {
    return encodeURIComponent(text);
  } catch {
    throw new ToolError('An argument holds half of a Unicode surrogate pair. Send whole characters.');
  }
}
