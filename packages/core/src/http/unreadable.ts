import { notJson } from '../protocol/envelope.js';
import { invalidRequest, tooLarge, UsageError } from '../protocol/errors.js';
import { quote } from '../support/json.js';
import type { BodyFailure, HttpTransaction } from './transaction.js';

/**
 * The refusal of a body that could not be parsed, if it is compressed. The header alone does not decide, since
 * it stays on a body that the app has decompressed.
 */
export function compressed(http: HttpTransaction): Error | undefined {
  const encoding = http.headers['content-encoding'];
  if (!encoding || String(encoding).toLowerCase() === 'identity') return undefined;
  http.setHeader('accept-encoding', 'identity');
  return invalidRequest(
    `The body has the Content-Encoding ${quote(encoding)}, and could not be read. Send it uncompressed.`,
    'unsupported-type',
  );
}

/** The refusal of a request whose body the host could not read. */
export function unreadable(http: HttpTransaction, { status, limit }: BodyFailure, ownLimit: number): Error {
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
  return compressed(http) ?? notJson();
}
