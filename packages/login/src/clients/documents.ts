import { LRUCache } from 'lru-cache';
import type { Logger } from '#core';
import { FetchError, guardedFetch } from '#core/guarded-fetch';
import { DOCUMENT_TIMEOUT_MS, MAX_CLIENT_ID_LENGTH, MAX_DOCUMENT_BYTES } from '../limits.js';
import { oauthError } from '../protocol.js';
import type { Client } from './clients.js';
import { clientOf, parseMetadata } from './metadata.js';

/** How long a document is cached. The least lets one fetch serve all the steps of a sign-in. */
const CACHE_SECONDS = { least: 30, most: 60 * 60 };

/** The clients whose id is the URL of a document that describes them. */
export class Documents {
  readonly #log: Logger;
  readonly #cache = new LRUCache<string, { client: Client; expiresAt: number }>({ max: 500 });

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Throws `invalid_client` with the cause, which it also logs. */
  async read(id: string): Promise<Client> {
    const cached = this.#cache.get(id);
    if (cached && cached.expiresAt > Date.now()) return cached.client;
    try {
      return await this.#fetch(id);
    } catch (err) {
      const clientId = id.slice(0, MAX_CLIENT_ID_LENGTH);
      const cause =
        err instanceof FetchError ? `It could not be fetched: ${err.message}.` : (err as Error).message;
      this.#log.warn({ err, clientId }, `appLogin could not use a client's metadata document. ${cause}`);
      throw oauthError('invalid_client', `The client's metadata document cannot be used. ${cause}`);
    }
  }

  async #fetch(id: string): Promise<Client> {
    const { status, headers, body } = await guardedFetch(urlOf(id), {
      headers: { accept: 'application/json', 'user-agent': 'mcp-mount' },
      timeoutMs: DOCUMENT_TIMEOUT_MS,
      maxBytes: MAX_DOCUMENT_BYTES,
    });
    if (status !== 200) throw new Error(`Its server answered with the status ${status}.`);
    const metadata = await parseMetadata(new Response(body));
    if (metadata.client_id !== id) throw new Error('Its client_id must be its own URL.');
    const methods = [
      metadata.token_endpoint_auth_method || 'none',
      metadata.token_endpoint_auth_methods_supported,
    ];
    if (!methods.flat().includes('none'))
      throw new Error('It must allow the token_endpoint_auth_method "none".');

    const client = clientOf(id, metadata);
    const maxAge = Number(/\bmax-age=(\d+)/.exec(headers['cache-control'] ?? '')?.[1] ?? 0);
    const seconds = Math.min(Math.max(maxAge, CACHE_SECONDS.least), CACHE_SECONDS.most);
    this.#cache.set(id, { client, expiresAt: Date.now() + seconds * 1000 });
    return client;
  }
}

/** Only the normal form counts, so that the host on the consent page and in the id is the one that was asked. */
function urlOf(id: string): URL {
  const url = id.length <= MAX_CLIENT_ID_LENGTH && URL.canParse(id) ? new URL(id) : undefined;
  if (url && url.pathname !== '/' && id === url.origin + url.pathname + url.search) return url;
  throw new Error(
    `Its URL must have a path and at most ${MAX_CLIENT_ID_LENGTH} characters, and no credentials, dot segments or fragment.`,
  );
}
