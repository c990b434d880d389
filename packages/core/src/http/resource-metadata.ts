import { readScopes } from '../protocol/auth.js';
import { allowOrigin, answerPreflight } from './cors.js';
import type { BearerAuthOptions } from './options.js';
import { pathOf } from './path-pattern.js';
import { urlIfKnown, type PublicUrl } from './public-url.js';
import type { HttpTransaction } from './transaction.js';

export const METADATA_PATH = '/.well-known/oauth-protected-resource';

/** The document of RFC 9728, which tells a client where to get a token for this endpoint. */
export class ResourceMetadata {
  /** The scopes that a client should ask for at first. */
  readonly scopes: readonly string[];
  /** Gives the resource that a request's token must be for. */
  readonly #publicUrl: PublicUrl;
  readonly #issuers: readonly string[] | undefined;
  readonly #name: string | undefined;

  /** Without `authorizationServers`, the endpoint is its own issuer. */
  constructor(
    options: Partial<BearerAuthOptions>,
    publicUrl: PublicUrl | undefined,
    title: string | undefined,
  ) {
    if (!publicUrl)
      throw new TypeError(
        'auth.authorizationServers needs publicUrl, which names the resource that tokens are for.',
      );
    this.#publicUrl = publicUrl;
    this.scopes = [
      ...new Set([...readScopes('auth', options.scopes), ...readScopes('auth', options.requiredScopes)]),
    ];
    this.#issuers = options.authorizationServers;
    this.#name = options.resourceName ?? title;
  }

  /** The place below the endpoint's own path, which works under any prefix or proxy rule. */
  urlFor(http: HttpTransaction): string | undefined {
    const url = urlIfKnown(this.#publicUrl, http);
    return url && pathOf(url) + METADATA_PATH;
  }

  /** The document is public, so any origin may read it. */
  serve(http: HttpTransaction): void {
    allowOrigin(http, '*');
    if (http.method === 'OPTIONS') return answerPreflight(http);
    const resource = this.#publicUrl.of(http);
    const document = {
      resource,
      resource_name: this.#name,
      authorization_servers: this.#issuers ?? [pathOf(resource)],
      scopes_supported: this.scopes.length > 0 ? this.scopes : undefined,
      bearer_methods_supported: ['header'],
    };
    http.respond(200, JSON.stringify(document));
  }
}
