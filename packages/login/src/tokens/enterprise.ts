import { LRUCache } from 'lru-cache';
import { BadToken, claimedIssuerOf, IssuerKeys, verifyJwt, type SignedJwt } from '#auth';
import { digest, isSameUrl, toAuth } from '#core';
import { displayName, type Client } from '../clients/clients.js';
import { isDocumentUrl } from '../clients/documents.js';
import type { Grant } from '../grants.js';
import { ACCESS_TOKEN_TTL_MS, MAX_ASSERTION_TTL_MS } from '../limits.js';
import { isFirstUse } from '../once.js';
import { isText, type AssertionClaims, type EnterpriseOptions } from '../options.js';
import { fitsUrl, oauthError, type Parameters, type Visit } from '../protocol.js';
import type { Login } from '../state.js';
import { toUser, type User } from '../user.js';
import { issue, type Tokens } from './issue.js';

export const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
export const ID_JAG_PROFILE = 'urn:ietf:params:oauth:grant-profile:id-jag';

/** Enterprise-managed authorization: a client trades an assertion (ID-JAG) of its user's identity provider for a token. */
export class Enterprise {
  readonly #login: Login;
  readonly #options: EnterpriseOptions;
  /** By their URL. */
  readonly #keys = new LRUCache<string, IssuerKeys>({
    max: 1000,
    memoMethod: (url) => new IssuerKeys(new URL(url)),
  });

  constructor(login: Login, options: EnterpriseOptions) {
    this.#login = login;
    this.#options = options;
  }

  async exchange(visit: Visit, clientId: string, { assertion, scope }: Parameters): Promise<Tokens> {
    if (!assertion) throw oauthError('invalid_request', 'Missing parameter: assertion');
    const client = await this.#clientOf(clientId);
    try {
      const { claims, tenant } = await this.#verify(assertion, visit, clientId);
      const caller = await this.#options.identify(claims);
      if (!caller) throw new BadToken('Its user has no account here.');
      const user = toUser(caller);
      // Without this, one customer's identity provider could sign in as any user of another.
      if (user.tenant !== toAuth({ ...user, tenant }).tenant || !fitsUrl(user.tenant, visit)) {
        throw new BadToken('Its user belongs to another tenant than its issuer, or than this URL.');
      }
      const mark = `assertion:${digest([claims.iss, claims.jti])}`;
      if (!(await isFirstUse(this.#login, mark, claims.exp * 1000, user)))
        throw new BadToken('It was used before.');

      const { scopes: offered } = this.#login.settings;
      const asserted = offered.named(claims.scope) ?? [];
      const scopes = offered.cap(offered.cap(asserted, offered.named(scope)), caller.scopes);
      return issue(this.#login.sealed, await this.#grantFor(user, client, visit, scopes), scopes);
    } catch (error) {
      throw error instanceof BadToken
        ? oauthError('invalid_grant', `The assertion was refused. ${error.message}`)
        : error;
    }
  }

  /** An identity provider's administrator cannot name a client that has registered itself. */
  async #clientOf(id: string): Promise<Client> {
    const { settings, documents } = this.#login;
    const client = settings.clients.get(id) ?? (isDocumentUrl(id) && (await documents.read(id)));
    if (client) return client;
    throw oauthError(
      'unauthorized_client',
      'This grant is for a client that the app has registered, or that has a metadata document.',
    );
  }

  async #verify(assertion: string, { resource }: Visit, clientId: string): Promise<Verified> {
    const iss = claimedIssuerOf(assertion);
    const issuer = await this.#options.issuer(iss);
    if (!issuer) throw new BadToken('Its issuer is not one that this server trusts.');
    const jwt = await verifyJwt(assertion, this.#keys.memo(String(issuer.jwksUrl)), [iss]);
    return { claims: checkAssertion(jwt, resource, clientId), tenant: issuer.tenant };
  }

  /** A client comes back every few minutes, so its tokens share a grant, which the app can list and revoke. */
  async #grantFor(
    user: User,
    client: Client,
    { resource }: Visit,
    scopes: readonly string[],
  ): Promise<Grant> {
    const { grants, settings } = this.#login;
    const { subject, tenant, claims } = user;
    const now = Date.now();
    const isAlike = (grant: Grant): boolean =>
      grant.codeChallenge === undefined &&
      grant.resource === resource &&
      digest(grant.scopes) === digest(scopes) &&
      grant.expiresAt > now + ACCESS_TOKEN_TTL_MS;
    const found = (await grants.inUse({ subject, tenant: tenant ?? null, clientId: client.id })).find(
      isAlike,
    );
    const terms = {
      subject,
      tenant,
      resource,
      clientId: client.id,
      clientName: displayName(client),
      scopes,
      createdAt: now,
      expiresAt: now + settings.grantTtlMs,
    };
    const grant = found ? { ...found, claims } : await grants.create(terms, claims);
    await grants.recordUse(grant, -1);
    return grant;
  }
}

interface Verified {
  readonly claims: AssertionClaims;
  readonly tenant: string | number | null | undefined;
}

/** What an ID-JAG must be, besides signed and current. The mount's URL is both its audience and its resource. */
function checkAssertion({ header, claims }: SignedJwt, resource: string, clientId: string): AssertionClaims {
  if (!/^(application\/)?oauth-id-jag\+jwt$/i.test(String(header.typ))) {
    throw new BadToken('Its type is not oauth-id-jag+jwt.');
  }
  const isOurs = (url: unknown): boolean => typeof url === 'string' && isSameUrl(url, resource);
  const audiences = [claims.aud].flat();
  const rules = {
    aud: audiences.length === 1 && isOurs(audiences[0]),
    resource: [claims.resource ?? resource].flat().some(isOurs),
    client_id: claims.client_id === clientId,
    sub: isText(claims.sub),
    jti: isText(claims.jti),
    iat: claims.iat !== undefined,
    exp: claims.exp * 1000 <= Date.now() + MAX_ASSERTION_TTL_MS,
    scope: typeof (claims.scope ?? '') === 'string',
    // It would bind the assertion to a key, whose possession we do not check.
    cnf: claims.cnf === undefined,
  };
  const [broken] = Object.entries(rules).find(([, holds]) => !holds) ?? [];
  if (broken) throw new BadToken(`Its "${broken}" claim is missing, or does not fit this server and client.`);
  return claims as AssertionClaims;
}
