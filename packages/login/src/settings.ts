import { isText } from '#auth';
import { checkOptionNames, isObject, wholeNumber } from '#core';
import { hashSecret, type Client } from './clients/clients.js';
import { isRedirectUri, REDIRECT_URI_RULE } from './clients/redirect-uris.js';
import { DEFAULT_GRANT_TTL_MS } from './limits.js';
import type { AppLoginOptions, EnterpriseOptions, RegisteredClient } from './options.js';
import { Scopes } from './scopes.js';

export interface Settings extends Omit<AppLoginOptions<never>, 'scopes' | 'clients'> {
  readonly scopes: Scopes;
  readonly grantTtlMs: number;
  readonly clients: ReadonlyMap<string, Client>;
}

const OPTIONS: readonly (keyof AppLoginOptions)[] = [
  'identify',
  'loginUrl',
  'switchUserUrl',
  'verify',
  'scopes',
  'requiredScopes',
  'impliedScopes',
  'allowAnonymous',
  'recheck',
  'grantTtlMs',
  'consentPage',
  'clients',
  'enterprise',
];

export function readSettings(options: AppLoginOptions<never>): Settings {
  checkOptionNames('appLogin', options, OPTIONS);
  const { identify, loginUrl, switchUserUrl, verify, recheck, consentPage } = options;
  if (typeof loginUrl !== 'function') {
    throw new TypeError('appLogin needs loginUrl: a function from returnTo to the URL of the log-in page.');
  }
  if (typeof recheck !== 'function') {
    throw new TypeError(
      'appLogin needs recheck, or a user whom you delete or demote would keep their access. Give the user as ' +
        'they are now, or null: recheck: ({ subject, tenant }) => users.callerOf(subject, tenant).',
    );
  }
  for (const [name, value] of Object.entries({ identify, switchUserUrl, verify, consentPage })) {
    if (value !== undefined && typeof value !== 'function') {
      throw new TypeError(`appLogin: ${name} must be a function.`);
    }
  }
  if (options.enterprise) checkEnterprise(options.enterprise);
  return {
    ...options,
    scopes: readScopes(options),
    grantTtlMs: wholeNumber('appLogin: grantTtlMs', options.grantTtlMs, DEFAULT_GRANT_TTL_MS),
    clients: readClients(options.clients ?? []),
  };
}

function readScopes({
  scopes = {},
  requiredScopes = [],
  impliedScopes = {},
}: AppLoginOptions<never>): Scopes {
  if (!isObject(scopes) || !Object.values(scopes).every(isText)) {
    throw new TypeError(
      "appLogin: scopes must give the words for each, as { 'books:read': 'See orders' } does.",
    );
  }
  const offered = new Scopes(scopes, impliedScopes);
  const reachable = offered.withImplied(offered.names);
  const missing = [requiredScopes].flat().find((scope) => !reachable.has(scope));
  if (missing === undefined) return offered;
  throw new TypeError(`appLogin: no user could grant the required scope "${missing}". Add it to scopes.`);
}

function checkEnterprise(enterprise: EnterpriseOptions): void {
  checkOptionNames('appLogin: enterprise', enterprise, ['issuer', 'identify']);
  if (typeof enterprise.issuer === 'function' && typeof enterprise.identify === 'function') return;
  throw new TypeError('appLogin: enterprise needs two functions: issuer(iss) and identify(claims).');
}

function readClients(given: readonly RegisteredClient[]): Map<string, Client> {
  const clients = new Map<string, Client>();
  for (const client of given) {
    checkOptionNames('appLogin: a client', client, ['id', 'name', 'redirectUris', 'secret']);
    const { id, name, redirectUris = [], secret } = client;
    if (!isText(id) || !isText(name) || !Array.isArray(redirectUris)) {
      throw new TypeError('appLogin: a client needs an id, a name, and redirectUris as a list.');
    }
    // An environment variable that is not set would otherwise let anyone act as this client.
    if ('secret' in client && !isText(secret)) {
      throw new TypeError(
        `appLogin: the secret of the client "${id}" is empty or not set. Set it, or leave the key out for a public client.`,
      );
    }
    if (!redirectUris.every(isRedirectUri)) {
      throw new TypeError(`appLogin: the redirectUris of the client "${id}" must be ${REDIRECT_URI_RULE}.`);
    }
    if (clients.has(id)) throw new TypeError(`appLogin: two clients have the id "${id}". Keep one.`);
    clients.set(id, { id, name, redirectUris, secretHash: secret && hashSecret(secret) });
  }
  return clients;
}
