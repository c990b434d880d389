import type { Exchange } from './exchange.js';

/** Where a call came from, and what it was addressed to, as far as its transport can tell. */
export interface ClientOrigin {
  readonly address?: string | undefined;
  /** With its port, if it has one. */
  readonly host?: string | undefined;
  readonly isSecure?: boolean | undefined;
}

/** What a request may tell. A framework's `ip`, `hostname` and `protocol` follow its trust in proxies. */
interface TellingRequest {
  readonly ip?: string;
  readonly hostname?: string;
  readonly protocol?: string;
  readonly url?: string;
  readonly socket?: { readonly remoteAddress?: string; readonly encrypted?: boolean };
}

/** The framework knows which name to believe, and the header that has that name also has the port. */
function hostOf({ headers }: Exchange, hostname: string | undefined): string | undefined {
  const direct = (headers?.host ?? headers?.[':authority'])?.toString();
  if (!hostname) return direct;
  const forwarded = headers?.['x-forwarded-host']?.toString().split(/\s*,\s*/) ?? [];
  return [direct, ...forwarded].find((host) => host?.replace(/:\d+$/, '') === hostname) ?? hostname;
}

export function originOf(exchange: Exchange): ClientOrigin {
  if (exchange.origin) return exchange.origin;
  const request = (exchange.request ?? {}) as TellingRequest;
  const { socket, protocol } = request;
  // A web request has no socket, and its URL is whole.
  const url = !socket && request.url ? new URL(request.url) : undefined;
  return {
    address: request.ip ?? socket?.remoteAddress,
    host: hostOf(exchange, request.hostname) ?? url?.host,
    isSecure: protocol ? protocol === 'https' : (socket?.encrypted ?? url?.protocol === 'https:'),
  };
}
