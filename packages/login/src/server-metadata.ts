import { AUTH_METHODS } from './clients/authentication.js';
import { issuerOf, PATHS } from './paths.js';
import { GRANT_TYPES, type Visit } from './protocol.js';
import type { Login } from './state.js';
import { ID_JAG_PROFILE, JWT_BEARER } from './tokens/enterprise.js';

/** The document of RFC 8414. */
export function serverMetadata({ settings }: Login, { resource }: Visit): Response {
  const { scopes, enterprise } = settings;
  const issuer = issuerOf(resource);
  return Response.json({
    issuer,
    authorization_endpoint: issuer + PATHS.authorize,
    token_endpoint: issuer + PATHS.token,
    registration_endpoint: issuer + PATHS.register,
    revocation_endpoint: issuer + PATHS.revoke,
    scopes_supported: scopes.names.length > 0 ? scopes.names : undefined,
    response_types_supported: ['code'],
    response_modes_supported: ['query'],
    grant_types_supported: enterprise ? [...GRANT_TYPES, JWT_BEARER] : GRANT_TYPES,
    authorization_grant_profiles_supported: enterprise && [ID_JAG_PROFILE],
    code_challenge_methods_supported: ['S256'],
    token_endpoint_auth_methods_supported: AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: AUTH_METHODS,
    authorization_response_iss_parameter_supported: true,
    client_id_metadata_document_supported: true,
    // Nothing is signed, but clients refuse a document at OpenID's place that lacks these.
    jwks_uri: issuer + PATHS.keys,
    subject_types_supported: ['public'],
    id_token_signing_alg_values_supported: [],
  });
}
