import type { ProviderPlace } from '#core';
import type { Consent, Visit } from './consent.js';
import { errorPage } from './pages.js';
import { issuerOf, PATHS, WELL_KNOWN } from './paths.js';
import { AUTH_METHODS, GRANT_TYPES } from './provider/client-metadata.js';
import type { OAuthProvider } from './provider/provider.js';

type Handler = (visit: Visit) => Response | Promise<Response>;

interface Route {
  /** A page is for a user's browser. The other routes are for clients, and take no cookie. */
  readonly isPage?: boolean;
  readonly methods: Readonly<Partial<Record<string, Handler>>>;
}

/** Any origin may call these, since only what a request itself holds counts. */
const CLIENT_HEADERS = {
  'access-control-allow-origin': '*',
  'access-control-allow-headers': 'Authorization, *',
  'access-control-expose-headers': 'WWW-Authenticate, Retry-After',
  'access-control-max-age': '7200',
  'cache-control': 'no-store',
};

/** The document of RFC 8414. */
function metadataOf(resource: string, scopes: readonly string[]): object {
  const issuer = issuerOf(resource);
  return {
    issuer,
    authorization_endpoint: issuer + PATHS.authorize,
    token_endpoint: issuer + PATHS.token,
    registration_endpoint: issuer + PATHS.register,
    revocation_endpoint: issuer + PATHS.revoke,
    scopes_supported: scopes.length > 0 ? scopes : undefined,
    response_types_supported: ['code'],
    response_modes_supported: ['query'],
    grant_types_supported: GRANT_TYPES,
    code_challenge_methods_supported: ['S256'],
    token_endpoint_auth_methods_supported: AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: AUTH_METHODS,
    authorization_response_iss_parameter_supported: true,
    client_id_metadata_document_supported: true,
    // Nothing is signed, but clients refuse a document at OpenID's place that lacks these.
    jwks_uri: issuer + PATHS.keys,
    subject_types_supported: ['public'],
    id_token_signing_alg_values_supported: [],
  };
}

/** The authorization server's endpoints. */
export class Routes {
  readonly #routes: ReadonlyMap<string, Route>;

  constructor(provider: OAuthProvider, consent: Consent, scopes: readonly string[]) {
    const metadata: Route = {
      methods: { GET: ({ resource }) => Response.json(metadataOf(resource, scopes)) },
    };
    const ofProvider = (path: string): [string, Route] => [
      path,
      { methods: { POST: ({ resource, request }) => provider.post(resource, path, request) } },
    ];
    const [begin, resume, decide] = [consent.begin, consent.resume, consent.decide].map((step) =>
      step.bind(consent),
    );
    this.#routes = new Map([
      ...WELL_KNOWN.map((name): [string, Route] => [`/.well-known/${name}`, metadata]),
      ...[PATHS.token, PATHS.register, PATHS.revoke].map(ofProvider),
      [PATHS.keys, { methods: { GET: () => Response.json({ keys: [] }) } }],
      [PATHS.authorize, { isPage: true, methods: { GET: begin } }],
      [PATHS.consent, { isPage: true, methods: { GET: resume, POST: decide } }],
    ]);
  }

  /** Never rejects. */
  async handle(request: Request, at: ProviderPlace): Promise<Response> {
    const route = this.#routes.get(at.path)!;
    const visit = { request, hostRequest: at.request, resource: at.resource, tenant: at.tenant };
    const response = await answer(route, visit).catch((err: unknown) => {
      at.log.error({ err }, 'appLogin could not answer a request.');
      return unavailable(route);
    });
    if (route.isPage) return response;
    for (const [name, value] of Object.entries(CLIENT_HEADERS)) response.headers.set(name, value);
    return response;
  }
}

async function answer({ methods, isPage }: Route, visit: Visit): Promise<Response> {
  const { method } = visit.request;
  const handler = methods[method === 'HEAD' ? 'GET' : method];
  if (handler) return handler(visit);
  const status = method === 'OPTIONS' && !isPage ? 204 : 405;
  return new Response(null, { status, headers: { allow: Object.keys(methods).join(', ') } });
}

/** A client that gets this error keeps its tokens, and tries again. */
function unavailable({ isPage }: Route): Response {
  if (isPage)
    return errorPage(503, {
      problem: 'Something went wrong on our side.',
      advice: 'Wait a moment, and reload this page.',
    });
  const body = {
    error: 'temporarily_unavailable',
    error_description: "Try again shortly. The server's log says why.",
  };
  return Response.json(body, { status: 503, headers: { 'retry-after': '1' } });
}
