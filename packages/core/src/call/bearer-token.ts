import { isError } from '../support/is-error.js';
import { describeThrown } from '../support/logger.js';
import type { RawHeaders } from './headers.js';

const BEARER = /^bearer +/i;
/** A shorter token is likely to be an ordinary word of the message too. */
const SHORTEST_SECRET = 8;

export function bearerToken(headers: RawHeaders | null): string | undefined {
  const authorization = headers?.authorization;
  const scheme = typeof authorization === 'string' && BEARER.exec(authorization);
  return scheme ? authorization.slice(scheme[0].length) : undefined;
}

/** The text without the request's token, as it was sent or as a URL or a form would hold it. */
export function redact(text: string, headers: RawHeaders | null): string {
  const token = bearerToken(headers);
  if (!token || token.length < SHORTEST_SECRET) return text;
  const inForm = new URLSearchParams({ token }).toString().slice('token='.length);
  const spellings = [token, encodeURIComponent(token), inForm];
  return spellings.reduce((rest, spelling) => rest.replaceAll(spelling, '[token]'), text);
}

/**
 * The error itself, or a copy as text if it holds the request's token, as the errors of HTTP clients
 * do in their message, their cause or their properties.
 */
export function withoutToken(error: unknown, headers: RawHeaders | null): unknown {
  if (!bearerToken(headers)) return error;
  const text = describeThrown(error, { depth: 6, maxStringLength: null, breakLength: Infinity });
  const stack = redact(text, headers);
  if (stack === text) return error;
  const message = isError(error) ? redact(String(error.message), headers) : 'Internal error';
  return Object.assign(new Error(message), { stack });
}
