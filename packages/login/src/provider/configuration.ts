import { generateKeyPairSync } from 'node:crypto';
import { randomId } from '#core';
import type { Configuration } from 'oidc-provider';
import { CODE_TTL_MS, SIGN_IN_TTL_MS } from '../limits.js';
import { PATHS } from '../paths.js';
import { mayFetch } from '../public-address.js';
import { adapterFactory, type ProviderParts } from './adapter.js';
import { AUTH_METHODS, clientOf, normalize } from './client-metadata.js';
import { accessTokenTtlMs, findAccount } from './issuing.js';
import { PROVIDER_SCOPE } from './turn.js';

const seconds = (ms: number): number => Math.max(Math.ceil(ms / 1000), 1);
const OFF = { enabled: false };

/** OAuth 2.1 with codes and refresh tokens, and none of OpenID Connect. */
export function configurationOf(parts: ProviderParts): Configuration {
  const { library, settings, turn } = parts;
  const { errors, interactionPolicy } = library;

  // No consent is remembered, since any program can claim to be a client that the user has approved before.
  const consent = new interactionPolicy.Check('undecided', 'the user has to be asked', () => {
    if (turn().decision === 'deny') throw new errors.AccessDenied('The user denied the request.');
    return turn().decision !== 'allow';
  });

  return {
    adapter: adapterFactory(parts),
    routes: {
      authorization: PATHS.authorize,
      token: PATHS.token,
      registration: PATHS.register,
      revocation: PATHS.revoke,
    },
    // It insists on a key for ID tokens. None is ever issued, so replicas need not agree on the key.
    jwks: { keys: [generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' })] },
    clientDefaults: { id_token_signed_response_alg: 'EdDSA' },
    responseTypes: ['code'],
    pkce: { required: () => true },
    clientAuthMethods: [...AUTH_METHODS],
    extraClientMetadata: {
      properties: ['client_id'],
      validator(_ctx, _key, _value, metadata) {
        const problem = normalize(metadata);
        if (problem) throw new errors.InvalidClientMetadata(problem);
      },
    },
    features: {
      devInteractions: OFF,
      dPoP: OFF,
      pushedAuthorizationRequests: OFF,
      rpInitiatedLogout: OFF,
      userinfo: OFF,
      registration: { enabled: true, idFactory: randomId, issueRegistrationAccessToken: false },
      clientIdMetadataDocument: {
        enabled: true,
        ack: 'draft-03',
        allowFetch(_ctx, url) {
          if (!turn().isCheck || turn().hasFetched) return false;
          turn().hasFetched = true;
          return mayFetch(url);
        },
      },
      revocation: {
        enabled: true,
        allowedPolicy: (_ctx, client, token) => token.clientId === client.clientId,
      },
      resourceIndicators: {
        defaultResource: () => turn().resource,
        useGrantedResource: () => true,
        getResourceServerInfo(_ctx, resource) {
          if (resource === turn().resource) return { scope: PROVIDER_SCOPE };
          throw new errors.InvalidTarget(`This server gives tokens only for ${turn().resource}.`);
        },
      },
    },
    interactions: {
      policy: [new interactionPolicy.Prompt({ name: 'consent' }, consent)],
      url({ oidc: { client, params } }) {
        turn().valid = {
          client: clientOf(client!.metadata(), client!.clientSecret),
          redirectUri: params!.redirect_uri as string,
          codeChallenge: params!.code_challenge as string,
        };
        return PATHS.consent;
      },
    },
    loadExistingGrant: ({ oidc }) => oidc.provider.Grant.find(turn().grant!.id),
    findAccount: (ctx) => findAccount(parts, ctx),
    expiresWithSession: () => false,
    issueRefreshToken: () => true,
    rotateRefreshToken: true,
    revokeGrantPolicy: () => true,
    renderError: (ctx, error) => void (ctx.body = error),
    ttl: {
      AccessToken: () => seconds(accessTokenTtlMs(turn().grant!)),
      AuthorizationCode: seconds(CODE_TTL_MS),
      RefreshToken: seconds(settings.grantTtlMs),
      Grant: seconds(settings.grantTtlMs),
      Interaction: seconds(SIGN_IN_TTL_MS),
      Session: seconds(SIGN_IN_TTL_MS),
    },
  };
}
