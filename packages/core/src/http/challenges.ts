import { InsufficientScopeError } from '../protocol/auth.js';
import { ErrorCode, Refusal, type McpError } from '../protocol/errors.js';
import type { ResourceMetadata } from './resource-metadata.js';

/** The request has no credential, or a bad one. */
export class Unauthorized extends Refusal {
  /** The error code of RFC 6750, which a request without a token does not get. */
  readonly reason: 'invalid_token' | undefined;

  constructor(message: string, reason?: 'invalid_token') {
    super('unauthenticated', ErrorCode.InvalidRequest, message);
    this.reason = reason;
  }
}

/** The `WWW-Authenticate` header for an error, if a better token would change it. */
export function challengeFor(
  error: McpError,
  requiredScopes: readonly string[],
  metadata: ResourceMetadata | undefined,
): string | undefined {
  let fields: Record<string, string | undefined>;
  if (error instanceof InsufficientScopeError) {
    const scopes = new Set([...requiredScopes, ...error.scopes]);
    fields = { error: 'insufficient_scope', scope: [...scopes].join(' ') };
  } else if (error instanceof Unauthorized) {
    fields = { error: error.reason, scope: metadata?.scopes.join(' ') };
  } else {
    return undefined;
  }
  // Scopes are checked at registration and the URL is normalised, so no value holds a quote or a backslash.
  const pairs = Object.entries({ ...fields, resource_metadata: metadata?.url })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}="${value}"`);
  return `Bearer ${pairs.join(', ')}`.trim();
}
