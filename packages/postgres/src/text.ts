/// <reference lib="es2024.string" />
import { digest } from '#core';

/** Postgres takes no NUL in text. It is stored as this and `0`, and this character itself as this and `1`. */
const ESCAPE = '\x01';
/** An index entry holds about 2,700 bytes, and has up to two of these, at up to three bytes a character. */
const MAX_INDEXED_LENGTH = 300;

/** Half of a surrogate pair becomes U+FFFD, as in any UTF-8. Escaped in JSON, Postgres would refuse it. */
export function encode(text: string): string {
  return text.toWellFormed().replaceAll(ESCAPE, `${ESCAPE}1`).replaceAll('\0', `${ESCAPE}0`);
}

export function decode(stored: string): string {
  return stored.replaceAll(`${ESCAPE}0`, '\0').replaceAll(`${ESCAPE}1`, ESCAPE);
}

/** What stands for a key in an index: the key itself, or the digest of a long one. */
export function indexed(key: string): string {
  return key.length <= MAX_INDEXED_LENGTH ? encode(key) : `${ESCAPE}#${digest(key)}`;
}
