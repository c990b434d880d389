import type { RawHeaders } from '../call/headers.js';
import { isScope } from '../protocol/auth.js';
import { ErrorCode, Refusal } from '../protocol/errors.js';

/** Proxies refuse a response whose headers pass 4 KiB. */
const HELD_SCOPES_LENGTH = 2000;

/** The request has no credential, or a bad one. */
export class Unauthorized extends Refusal {
  /** The error code of RFC 6750, which a request without a token does not get. */
  readonly reason: 'invalid_token' | undefined;

  constructor(message: string, reason?: 'invalid_token') {
    super('unauthenticated', ErrorCode.InvalidRequest, message);
    this.reason = reason;
  }
}

/** A `WWW-Authenticate` header. Scopes and URLs have been checked, so no value holds a quote or a backslash. */
export function bearerChallenge(
  error: string | undefined,
  scopes: readonly string[],
  metadataUrl: string | undefined,
): string {
  const pairs = Object.entries({
    error,
    scope: [...new Set(scopes)].join(' '),
    resource_metadata: metadataUrl,
  })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}="${value}"`);
  return `Bearer ${pairs.join(', ')}`.trim();
}

/** ChatGPT starts a sign-in for one tool only from a result, and not from a status. It declares no capability for that. */
export function readsChallengeInResult(headers: RawHeaders): boolean {
  return /^openai-mcp\b/i.test(String(headers['user-agent']));
}

/** Those of a token's scopes that its client should ask for again, beside the ones that it needs now. */
export function scopesToKeep(held: readonly string[], needed: readonly string[]): string[] {
  // Microsoft Entra names a scope by its API's URL, and refuses a request that mixes APIs or spellings.
  const api = needed.find((scope) => scope.includes('://'))?.replace(/[^/]*$/, '') ?? '';
  let length = 0;
  return held
    .filter((scope) => isScope(scope) && scope.startsWith(api))
    .filter((scope) => (length += scope.length + 1) <= HELD_SCOPES_LENGTH);
}
