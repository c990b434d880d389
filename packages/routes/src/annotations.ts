import type { ToolAnnotations } from '#core';
import { SAFE_METHODS } from './transports/transport.js';

const IDEMPOTENT_METHODS = [...SAFE_METHODS, 'PUT', 'DELETE'];
const LONGEST_TITLE = 64;

/** Every hint as a boolean, which directories ask for. Those that the author gave stand. */
export function hintsFor(method: string, given: ToolAnnotations = {}): ToolAnnotations {
  const readOnlyHint = given.readOnlyHint ?? SAFE_METHODS.includes(method);
  return {
    ...given,
    readOnlyHint,
    // Even a POST may delete or pay, so only the author can say that a write is harmless.
    destructiveHint: given.destructiveHint ?? !readOnlyHint,
    idempotentHint: given.idempotentHint ?? IDEMPOTENT_METHODS.includes(method),
    openWorldHint: given.openWorldHint ?? false,
  };
}

/** The route's summary if that is one short line, and otherwise the name in words, as "Close issue" for `closeIssue`. */
export function titleFor(name: string, summary: unknown): string {
  const line = typeof summary === 'string' ? summary.trim().replace(/\.$/, '') : '';
  if (line !== '' && line.length <= LONGEST_TITLE && !line.includes('\n')) return line;
  const words = name.replace(/([a-z\d])([A-Z])/g, '$1 $2').match(/[a-z\d]+/gi) ?? [name];
  return words
    .join(' ')
    .toLowerCase()
    .replace(/^./, (first) => first.toUpperCase());
}
