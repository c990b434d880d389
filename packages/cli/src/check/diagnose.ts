import { isObject, objectOf, quote, type JsonObject } from '#core';
import type { Client } from './client.js';
import { Failure } from './report.js';
import type { HttpReply } from './request.js';

export const UNSHARED_SECRETS: string =
  'The replicas share no secrets: what one gave out, another refused. Give them all the same name and backend, ' +
  'as in new McpServer({ name, backend: redisBackend({ url }) }), or the same secrets.';

export function droppedHeader(name: string): string {
  return (
    `A proxy drops or changes the header ${name}. Pass it on as it is. ` +
    `In nginx, remove any proxy_set_header or proxy_hide_header line for ${name}.`
  );
}

/** The message of a JSON-RPC error, or an empty string. */
export function errorOf({ json }: HttpReply): string {
  const { message } = objectOf(json?.error);
  return typeof message === 'string' ? message : '';
}

/** What came in place of the expected answer, as in "answers 200 with a web page". */
export function describe({ status, headers }: HttpReply): string {
  const location = headers.get('location');
  if (location) return `answers ${status} and redirects to ${quote(location)}`;
  const isPage = status < 300 && headers.get('content-type')?.includes('html');
  return isPage ? `answers ${status} with a web page` : `answers ${status}`;
}

/** The nginx block that passes a path to the app, ahead of every regular expression. */
export function nginxLocation(path: string): string {
  return `location ^~ ${path} { proxy_pass http://YOUR_APP; proxy_set_header Host $host; }`;
}

function diagnoseHost(seen: string, url: URL): string {
  return URL.parse(`http://${seen}`)?.hostname === url.hostname
    ? `The server refuses the Host ${quote(seen)}. Give the mount publicUrl: '${url.origin}${url.pathname}'.`
    : `A proxy changes the Host to ${quote(seen)}, which the server refuses. In nginx, add: proxy_set_header Host $host;`;
}

function diagnoseToken(reply: HttpReply, said: string): string {
  if (said.startsWith('The request has no token')) return droppedHeader('Authorization');
  return (
    `The endpoint ${describe(reply)} to the token${said && `: ${said.slice(0, 300)}`} ` +
    '(Give --token a current one for this URL. If this one is, give every replica the same secrets.)'
  );
}

/** Says why the endpoint gave no result, and what mends that. */
export function diagnose(reply: HttpReply, client: Client): string {
  const { status, headers } = reply;
  const url = new URL(client.url);
  const said = client.withoutToken(errorOf(reply));
  const host = /^The host "(.*)" is not allowed/.exec(said)?.[1];
  const header = /^Header mismatch: ([\w-]+)/.exec(said)?.[1];

  if (host !== undefined) return diagnoseHost(host, url);
  if (header) return droppedHeader(header);
  if (said.includes('neither an Mcp-Session-Id')) return droppedHeader('Mcp-Session-Id');
  if (said.startsWith('The session is unknown')) return UNSHARED_SECRETS;
  if (status === 401 && client.hasToken) return diagnoseToken(reply, said);
  if (said) return `The endpoint ${describe(reply)}: ${said.slice(0, 300)}`;

  const problem = `The URL ${describe(reply)}, which is no MCP reply.`;
  if (headers.has('location'))
    return `${problem} Give clients the final URL, or remove the redirect. The check follows none.`;
  if (status >= 500) return `${problem} Check that each replica runs where the proxy looks for it.`;
  if (url.pathname === '/') return `${problem} Give the endpoint's path too, as in ${url.origin}/mcp.`;
  return `${problem} Check its path, and have the proxy pass every request for it. In nginx: ${nginxLocation(url.pathname)}`;
}

/** Gives the result of a request, or throws the diagnosis. */
export function resultOf(reply: HttpReply, client: Client): JsonObject {
  const result = reply.json?.result;
  if (reply.status === 200 && isObject(result)) return result;
  throw new Failure(diagnose(reply, client));
}
