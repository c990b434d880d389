import { notJson } from '../protocol/envelope.js';
import { invalidRequest, tooLarge, UsageError } from '../protocol/errors.js';
import type { BodyFailure } from './transaction.js';

/** The refusal of a request whose body the host could not read. */
export function unreadable({ status, limit }: BodyFailure, ownLimit: number): Error {
  if (status === 413 && (limit ?? ownLimit) === ownLimit) return tooLarge(ownLimit);
  if (status === 413) {
    return invalidRequest(
      `The message is larger than the ${limit} bytes that the app's own body parser takes. ` +
        "Send less, or raise that parser's limit, or mount the MCP endpoint before it.",
      'too-large',
    );
  }
  if (status === 415) {
    return invalidRequest(
      'The body is of an unknown type or encoding. Send application/json.',
      'unsupported-type',
    );
  }
  if (status === 500) {
    return new UsageError("The app has already read the request's body. Let it read a clone of the request.");
  }
  return notJson();
}
