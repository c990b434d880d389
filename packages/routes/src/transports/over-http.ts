import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { omit, quote, ToolError } from '#core';
import { amongKnown, leavesRoute, type KnownRoute } from './other-routes.js';
import { readBounded, type RouteRequest, type Transport } from './transport.js';

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 5;

/** One request of a chain of redirects. */
interface Hop {
  readonly method: string;
  readonly target: string;
  readonly headers: Record<string, string>;
  readonly bytes: Buffer | undefined;
}

/** Not `fetch`, whose OpenTelemetry instrumentation adds a second `traceparent`, which breaks the trace. */
function send(
  base: URL,
  { method, target, headers, bytes }: Hop,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const request = base.protocol === 'https:' ? httpsRequest : httpRequest;
  return new Promise((resolve, reject) => {
    request(base, { method, path: target, headers, signal }, resolve).on('error', reject).end(bytes);
  });
}

/** The request that a reply redirects to, if that stays on the same origin. */
function nextHop(
  base: URL,
  hop: Hop,
  { statusCode = 0, headers: { location } }: IncomingMessage,
): Hop | undefined {
  const from = base.origin + hop.target;
  if (!REDIRECTS.includes(statusCode) || location === undefined || !URL.canParse(location, from))
    return undefined;
  const { origin, pathname, search } = new URL(location, from);
  if (origin !== base.origin) return undefined;
  const target = pathname + search;
  const becomesGet = statusCode === 303 || (statusCode < 303 && hop.method === 'POST');
  if (!becomesGet) return { ...hop, target };
  const headers = omit(hop.headers, ['content-type', 'content-length']) as Hop['headers'];
  return { method: 'GET', target, headers, bytes: undefined };
}

/** Proxies and many frameworks decode `%2F` before they route, so a slash is sent only where the document allows it. */
function refuseSlashes({ route, path }: RouteRequest): void {
  for (const [{ name }, value] of path.values) {
    if (!/[/\\]/.test(value)) continue;
    const isAllowed = route.parameters.some(
      (each) => each.place === 'path' && each.name === name && each.style.allowReserved,
    );
    if (!isAllowed)
      throw new ToolError(`${quote(name)} is one segment of a URL's path, so it cannot hold a slash.`);
  }
}

/** Calls an API's operations over the network. */
export function httpTransport(
  owner: string,
  baseUrl: string | URL,
  documented: readonly KnownRoute[],
): Transport {
  const base = URL.canParse(String(baseUrl)) ? new URL(baseUrl) : undefined;
  if (!base || !/^https?:$/.test(base.protocol) || base.search !== '') {
    throw new TypeError(
      `${owner}: baseUrl must be an http or https URL without a query, as in https://api.example/v1.`,
    );
  }
  const prefix = base.pathname.replace(/\/+$/, '');
  const selectsKnown = amongKnown(() => documented, true);

  return async (request, { signal }) => {
    const { route, path, query, headers, payload, byteLimit } = request;
    refuseSlashes(request);
    const readings = new Set([path.text, path.text.replace(/%2F|%5C/g, '/')]);
    if (path.values.size > 0 && [...readings].some((text) => selectsKnown(route, text)))
      throw leavesRoute(request);

    let hop: Hop = {
      method: route.method,
      target: prefix + path.text + query,
      headers,
      bytes: payload?.bytes,
    };
    for (let redirects = 0; ; redirects++) {
      const response = await send(base, hop, signal);
      const next = redirects < MOST_REDIRECTS && nextHop(base, hop, response);
      if (!next) {
        const header = (name: string): string | undefined => response.headers[name]?.toString();
        const read = await readBounded(response, byteLimit(header('content-type') ?? ''));
        return { status: response.statusCode!, header, ...read };
      }
      response.destroy();
      hop = next;
    }
  };
}
