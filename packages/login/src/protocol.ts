import { OAuthError } from '@node-oauth/oauth2-server';
import { isSameUrl } from '#core';

/** What every client may use. */
export const GRANT_TYPES = ['authorization_code', 'refresh_token'];

/** A request to one of our endpoints, and where it arrived. */
export interface Visit {
  readonly request: Request;
  /** The framework's own request, for `identify`. */
  readonly hostRequest: unknown;
  readonly resource: string;
  /** The `:tenant` segment of the URL. */
  readonly tenant: string | undefined;
}

export type Parameters = Readonly<Partial<Record<string, string>>>;

/** An error for the client, under one of OAuth's codes. */
export function oauthError(name: string, description: string, status = 400): OAuthError {
  return new OAuthError(description, { name, code: status });
}

/** Whether a user or grant of this tenant belongs at the URL. The mount would refuse each call of any other. */
export function fitsUrl(tenant: string | undefined, visit: Visit): boolean {
  return visit.tenant === undefined || visit.tenant === tenant;
}

/** As RFC 6749 says, an empty parameter counts as absent, and none but `resource` may come twice. */
export function readParameters(text: string): Parameters {
  const entries = [...new URLSearchParams(text)].filter(
    ([name, value]) => name !== 'resource' && value !== '',
  );
  const parameters = Object.fromEntries(entries);
  if (Object.keys(parameters).length === entries.length) return parameters;
  throw oauthError('invalid_request', 'A parameter is given twice.');
}

/** Clients name the server as their user typed it: perhaps with a tracking query, or by its origin alone. */
export function checkResources(text: string, resource: string): void {
  function isOurs(named: string): boolean {
    const url = named.replace(/[?#].*/s, '');
    return named === '' || isSameUrl(url, resource) || isSameUrl(url, new URL(resource).origin);
  }
  if (new URLSearchParams(text).getAll('resource').every(isOurs)) return;
  throw oauthError('invalid_target', `This server gives tokens only for ${resource}.`);
}

/** The form that a client has posted. */
export async function readForm({ request, resource }: Visit): Promise<Parameters> {
  if (!/^application\/x-www-form-urlencoded\b/i.test(request.headers.get('content-type') ?? '')) {
    throw oauthError('invalid_request', 'Send the parameters as application/x-www-form-urlencoded.');
  }
  const text = await request.text();
  checkResources(text, resource);
  return readParameters(text);
}
