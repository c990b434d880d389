import { OAuthError } from '@node-oauth/oauth2-server';
import type { PublicPlace, PublicRoute } from '#core';
import { register } from './clients/registration.js';
import { begin, decide, resume } from './consent/consent.js';
import { errorPage } from './consent/pages.js';
import { PATHS } from './paths.js';
import type { Visit } from './protocol.js';
import { serverMetadata } from './server-metadata.js';
import type { Login } from './state.js';
import { revoke, token } from './tokens/endpoints.js';

type Handler = (login: Login, visit: Visit) => Response | Promise<Response>;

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

/** A client of 2025-03-26 looks for the metadata only at this path, and only at the root of the host. */
const METADATA_PATH = '/.well-known/oauth-authorization-server';

const ROUTES: Readonly<Record<string, Route>> = {
  [METADATA_PATH]: { methods: { GET: serverMetadata } },
  '/.well-known/openid-configuration': { methods: { GET: serverMetadata } },
  [PATHS.keys]: { methods: { GET: () => Response.json({ keys: [] }) } },
  [PATHS.register]: { methods: { POST: register } },
  [PATHS.token]: { methods: { POST: token } },
  [PATHS.revoke]: { methods: { POST: revoke } },
  [PATHS.authorize]: { isPage: true, methods: { GET: begin } },
  [PATHS.consent]: { isPage: true, methods: { GET: resume, POST: decide } },
};

/** The authorization server's endpoints. */
export function routesOf(login: Login): PublicRoute[] {
  return Object.entries(ROUTES).map(([path, route]) => ({
    path,
    wantsBareRoot: path === METADATA_PATH,
    handle: (request, at) => handle(login, route, request, at),
  }));
}

/** Never rejects. */
async function handle(login: Login, route: Route, request: Request, at: PublicPlace): Promise<Response> {
  const visit = { request, hostRequest: at.request, resource: at.publicUrl!, tenant: at.params.tenant };
  const response = await answer(login, route, visit).catch((err: unknown) => {
    if (err instanceof OAuthError && err.code < 500) return refusal(route, err);
    at.log.error({ err }, 'appLogin could not answer a request.');
    return unavailable(route);
  });
  if (route.isPage) return response;
  for (const [name, value] of Object.entries(CLIENT_HEADERS)) response.headers.set(name, value);
  return response;
}

async function answer(login: Login, { methods, isPage }: Route, visit: Visit): Promise<Response> {
  const { method } = visit.request;
  const handler = methods[method === 'HEAD' ? 'GET' : method];
  if (handler) return handler(login, visit);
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
