const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])$/;
const LOOPBACK_PORT = /(?<=^http:\/\/(?:localhost|127\.0\.0\.1|\[::1\])):\d+(?=[/?]|$)/;
/** A browser handles these itself, so none is an app's own scheme. */
const BROWSER_SCHEME = /^(about|blob|data|file|filesystem|ftp|javascript|vbscript|view-source|wss?):$/;

export const REDIRECT_URI_RULE =
  "HTTPS URLs, HTTP URLs on localhost, or URLs with an app's own scheme, without credentials or a fragment";

export function isRedirectUri(uri: unknown): uri is string {
  if (typeof uri !== 'string' || /[#\s\p{C}]/u.test(uri) || !URL.canParse(uri)) return false;
  const { protocol, hostname, username, password } = new URL(uri);
  if (username || password || BROWSER_SCHEME.test(protocol)) return false;
  return protocol !== 'http:' || LOOPBACK_HOST.test(hostname);
}

/** Letter for letter, except that a program on the user's device takes whichever port is free (RFC 8252). */
export function isRegistered(uri: string, registered: readonly string[]): boolean {
  const withoutPort = (each: string): string => each.replace(LOOPBACK_PORT, '');
  return URL.canParse(uri) && registered.map(withoutPort).includes(withoutPort(uri));
}

/** Where the URI leads, as the consent page says it. */
export function destinationOf(uri: string): { host: string; isLocal: boolean } {
  const { protocol, hostname, host } = new URL(uri);
  if (/^https?:$/.test(protocol)) return { host, isLocal: LOOPBACK_HOST.test(hostname) };
  // Under an app's own scheme the host is any text, and alone it could pass for a web site.
  return { host: `${protocol}//${host}`, isLocal: true };
}
