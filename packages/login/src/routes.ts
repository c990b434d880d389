import { OAuthError } from '@node-oauth/oauth2-server';
import type { PublicPlace, PublicRoute } from '#core';
import { register } from './clients/registration.js';
import type { Consent } from './consent/consent.js';
import { errorPage } from './consent/pages.js';
import { BARE_WELL_KNOWN, PATHS, WELL_KNOWN } from './paths.js';
import type { Visit } from './protocol.js';
import { serverMetadata } from './server-metadata.js';
import type { Login } from './state.js';
import { revoke, token } from './tokens/endpoints.js';
import { Enterprise } from './tokens/enterprise.js';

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

/** The authorization server's endpoints. */
export function routesOf(login: Login, consent: Consent): PublicRoute[] {
  const metadata: Route = {
    methods: { GET: ({ resource }) => Response.json(serverMetadata(resource, login.settings)) },
  };
  const enterprise = login.settings.enterprise && new Enterprise(login, login.settings.enterprise);
  const routes: Record<string, Route> = {
    ...Object.fromEntries(WELL_KNOWN.map((name) => [`/.well-known/${name}`, metadata])),
    [PATHS.keys]: { methods: { GET: () => Response.json({ keys: [] }) } },
    [PATHS.register]: { methods: { POST: (visit) => register(login.clients, visit) } },
    [PATHS.token]: { methods: { POST: (visit) => token(login, visit, enterprise) } },
    [PATHS.revoke]: { methods: { POST: (visit) => revoke(login, visit) } },
    [PATHS.authorize]: { isPage: true, methods: { GET: (visit) => consent.begin(visit) } },
    [PATHS.consent]: {
      isPage: true,
      methods: { GET: (visit) => consent.resume(visit), POST: (visit) => consent.decide(visit) },
    },
  };
  return Object.entries(routes).map(([path, route]) => ({
    path,
    wantsBareRoot: path === `/.well-known/${BARE_WELL_KNOWN}`,
    handle: (request, at) => handle(route, request, at),
  }));
}

/** Never rejects. */
async function handle(route: Route, request: Request, at: PublicPlace): Promise<Response> {
  const visit = { request, hostRequest: at.request, resource: at.publicUrl!, tenant: at.params.tenant };
  const response = await answer(route, visit).catch((err: unknown) => {
    if (err instanceof OAuthError && err.code < 500) return refusal(route, err);
    at.log.error({ err }, 'appLogin could not answer a request.');
    return unavailable(route);
  });
  if (route.isPage) return response;
  for (const [name, value] of Object.entries(CLIENT_HEADERS)) response.headers.set(name, value);
  return response;
}

async function answer({ methods, isPage }: Route, visit: Visit): Promise<Response> {
  const { method } = visit.request;
  const handler = methods[method === 'HEAD' ? 'GET' : method];
  if (handler) return handler(visit);
  const status = method === 'OPTIONS' && !isPage ? 204 : 405;
  return new Response(null, { status, headers: { allow: Object.keys(methods).join(', ') } });
}

function refusal({ isPage }: Route, { name, message, code }: OAuthError): Response {
  if (isPage) {
    const hasOwnPage = name === 'invalid_client' || name === 'invalid_redirect_uri';
    return errorPage(hasOwnPage ? name : 'invalid_request', { detail: `${name}: ${message}` });
  }
  const headers = code === 401 ? { 'www-authenticate': 'Basic realm="clients"' } : undefined;
  return Response.json({ error: name, error_description: message }, { status: code, headers });
}

/** A client that gets this error keeps its tokens, and tries again. */
function unavailable({ isPage }: Route): Response {
  if (isPage) return errorPage('unavailable');
  const body = {
    error: 'temporarily_unavailable',
    error_description: "Try again shortly. The server's log says why.",
  };
  return Response.json(body, { status: 503, headers: { 'retry-after': '1' } });
}
