import { types } from 'node:util';

/** Jest runs code in a realm of its own, where the errors that Node throws are no instances of `Error`. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || value instanceof DOMException || types.isNativeError(value);
}
