import { checkOptionNames, type Claims } from '#core';

/** The options of `jwtVerifier`. For a list of issuers, write `JwtVerifierOptions<string[]>`. */
export interface JwtVerifierOptions<Issuer extends string | readonly string[] = string> {
  /**
   * The `iss` of every token, exactly: a trailing slash counts. Give a list for an issuer that has several
   * spellings. They share `jwksUrl`, and a subject is the same caller under each.
   */
  issuer: Issuer;
  /** Where the issuer publishes its keys: the `jwks_uri` of its metadata. */
  jwksUrl: string | URL;
  /** What the token's `aud` must hold, or one of several. Default: the mount's `publicUrl`. */
  audience?: string | readonly string[];
  /** The clients whose tokens are accepted without an `aud`, as Cognito issues them. Default: none. */
  clientIds?: readonly string[];
  /** The claims whose values together are the scopes. Default: `scope`, or else `scp`. */
  scopeClaims?: readonly string[];
  /**
   * The claim that gives `ctx.auth.tenant`, which every token must then have. For an issuer whose personal
   * accounts have no tenant, give a function that returns `null` for those. Default: none.
   */
  tenantClaim?: string | ((claims: Claims) => string | number | null);
  /** Refuses a token that says that it is an ID token. Default: `true`. */
  accessTokensOnly?: boolean;
}

export interface Settings extends Pick<JwtVerifierOptions, 'clientIds' | 'scopeClaims' | 'tenantClaim'> {
  readonly issuers: string[];
  readonly jwksUrl: URL;
  readonly audiences: readonly string[] | undefined;
  readonly accessTokensOnly: boolean;
}

const OPTIONS: readonly string[] = [
  'issuer',
  'jwksUrl',
  'audience',
  'clientIds',
  'scopeClaims',
  'tenantClaim',
  'accessTokensOnly',
] satisfies (keyof JwtVerifierOptions)[];

export function isText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}

function readNames(option: string, given: string | readonly string[] | undefined): string[] | undefined {
  if (given === undefined) return undefined;
  const names = [given].flat();
  if (names.length > 0 && names.every(isText)) return names;
  throw new TypeError(`jwtVerifier: ${option} must be a string or an array of strings, and not empty.`);
}

export function readSettings(given: JwtVerifierOptions<string | readonly string[]>): Settings {
  const options: Partial<typeof given> = given ?? {};
  const { issuer, jwksUrl, tenantClaim, accessTokensOnly = true } = options;
  checkOptionNames('jwtVerifier', options, OPTIONS);
  const issuers = [issuer].flat();
  if (issuers.length === 0 || !issuers.every(isText)) {
    throw new TypeError(
      'jwtVerifier needs issuer: the "iss" claim of your tokens, or a list of its spellings.',
    );
  }
  if (!/^https?:/i.test(String(jwksUrl)) || !URL.canParse(String(jwksUrl))) {
    throw new TypeError('jwtVerifier needs jwksUrl: the http(s) URL that the issuer gives as "jwks_uri".');
  }
  if (tenantClaim !== undefined && !isText(tenantClaim) && typeof tenantClaim !== 'function') {
    throw new TypeError(
      "jwtVerifier: tenantClaim must be the name of a claim, as 'org_id' is, or a function of the claims.",
    );
  }
  if (typeof accessTokensOnly !== 'boolean') {
    throw new TypeError('jwtVerifier: accessTokensOnly must be true or false.');
  }
  return {
    issuers,
    jwksUrl: new URL(String(jwksUrl)),
    audiences: readNames('audience', options.audience),
    clientIds: readNames('clientIds', options.clientIds),
    scopeClaims: readNames('scopeClaims', options.scopeClaims),
    tenantClaim,
    accessTokensOnly,
  };
}
