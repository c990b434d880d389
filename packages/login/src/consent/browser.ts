import { digest, randomId } from '#core';
import { SIGN_IN_TTL_MS } from '../limits.js';
import type { Visit } from '../protocol.js';

const isSecure = ({ resource }: Visit): boolean => resource.startsWith('https:');

/** With this prefix, no other subdomain can plant the cookie. Browsers allow it only over HTTPS. */
const cookieName = (visit: Visit): string => `${isSecure(visit) ? '__Host-' : ''}mcp-sign-in`;

function cookieOf(visit: Visit): string | undefined {
  const pattern = new RegExp(`(?:^|; *)${cookieName(visit)}=([\\w-]{22})(?:;|$)`);
  return pattern.exec(visit.request.headers.get('cookie') ?? '')?.[1];
}

/** Names the browser for the length of a sign-in. One that has a name keeps it, as it may be in several sign-ins. */
export function markBrowser(visit: Visit): { browser: string; setCookie: string } {
  const value = cookieOf(visit) ?? randomId();
  const attributes = `Path=/; Max-Age=${SIGN_IN_TTL_MS / 1000}; HttpOnly; SameSite=Lax`;
  return {
    browser: digest(value),
    setCookie: `${cookieName(visit)}=${value}; ${attributes}${isSecure(visit) ? '; Secure' : ''}`,
  };
}

export function isFromBrowser(visit: Visit, browser: string | undefined): boolean {
  const value = cookieOf(visit);
  return value !== undefined && digest(value) === browser;
}

/** A second guard beside the form's token. A strict referrer policy makes a page's own origin `null`. */
export function isFromAnotherSite({ request: { headers }, resource }: Visit): boolean {
  const [site, origin] = [headers.get('sec-fetch-site'), headers.get('origin')];
  if (site !== null && site !== 'same-origin') return true;
  if (origin === 'null') return site === null;
  return origin !== null && origin !== new URL(resource).origin;
}
