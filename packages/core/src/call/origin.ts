import type { Exchange } from './exchange.js';

/** Where a call came from, and what it was addressed to, as far as its transport can tell. */
export interface ClientOrigin {
  readonly address?: string | undefined;
  /** With its port, if it has one. */
  readonly host?: string | undefined;
  readonly isSecure?: boolean | undefined;
}

/** The members of a host's request that show its origin. A framework's `ip`, `hostname` and `protocol` follow its trust in proxies. */
interface RequestWithOrigin {
  readonly ip?: string;
  readonly hostname?: string;
  readonly protocol?: string;
  readonly url?: string;
  readonly socket?: { readonly remoteAddress?: string; readonly encrypted?: boolean };
}

/** The framework's `hostname` is the one to trust but may lack the port, which comes from the header with that name. */
function hostOf({ headers }: Exchange, hostname: string | undefined): string | undefined {
  const direct = (headers?.host ?? headers?.[':authority'])?.toString();
  if (!hostname) return direct;
  const forwarded = headers?.['x-forwarded-host']?.toString().split(/\s*,\s*/) ?? [];
  return [direct, ...forwarded].find((host) => host?.replace(/:\d+$/, '') === hostname) ?? hostname;
}

/** As a socket or a proxy writes it, so perhaps mapped to IPv6, in brackets or with a port. */
const LOCAL_PEER = /^\[?(?:(?:::ffff:)?127(?:\.\d+){3}(?::\d+)?|::1)(?:\]|$)/i;

/** The addresses that proxies say they have passed the request on for. */
function forwardedFor({ headers }: Exchange): string[] {
  if (!headers || !(headers.forwarded || headers['x-forwarded-for'] || headers['x-real-ip'])) return [];
  const standard = [...String(headers.forwarded ?? '').matchAll(/\bfor="?([^";,]*)/gi)].map(
    (match) => match[1],
  );
  const all = [headers['x-forwarded-for'], headers['x-real-ip'], ...standard];
  return all
    .join()
    .split(/[\s,]+/)
    .filter(Boolean);
}

/**
 * A proxy on this machine makes every client look local unless the framework trusts it. Its headers cannot be
 * believed then, but they do show that the client may be elsewhere, so the address counts as unknown.
 */
function trustedAddress(exchange: Exchange, seen: string | undefined): string | undefined {
  if (seen === undefined || !LOCAL_PEER.test(seen)) return seen;
  return forwardedFor(exchange).every((address) => LOCAL_PEER.test(address)) ? seen : undefined;
}

export function originOf(exchange: Exchange): ClientOrigin {
  if (exchange.origin) return exchange.origin;
  const request = (exchange.request ?? {}) as RequestWithOrigin;
  const { socket, protocol } = request;
  // A web request has no socket, and its URL is whole.
  const url = !socket && request.url ? new URL(request.url) : undefined;
  return {
    address: trustedAddress(exchange, request.ip ?? socket?.remoteAddress),
    host: hostOf(exchange, request.hostname) ?? url?.host,
    isSecure: protocol ? protocol === 'https' : (socket?.encrypted ?? url?.protocol === 'https:'),
  };
}

/** For a call that may outlive its connection. A closed socket gives its address only if that was read while it was open. */
export function keepAddress({ request }: Exchange): string | undefined {
  return (request as RequestWithOrigin | null)?.socket?.remoteAddress;
}
