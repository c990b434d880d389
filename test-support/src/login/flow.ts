import { hash, randomUUID } from 'node:crypto';
import { bearer, whoami } from '../callers.js';
import { fetchHttp } from '../http.js';
import { ADA, cookieOf } from './shop.js';

export const REDIRECT_URI = 'http://127.0.0.1:7777/callback';
/** The frozen sample's. Each other request has its own, since its challenge identifies it. */
const VERIFIER = 'a-verifier-of-at-least-forty-three-characters';
const verifiersByCode = new Map();
let newestVerifier;

const formOf = (fields) =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined)).toString();

/** Sends a request for a public URL, or a path, to this shop, as its proxy would. */
export async function send(shop, location, { method = 'GET', user, form, json, headers } = {}) {
  const { pathname, search } = new URL(location, shop.resource);
  const response = await fetchHttp(new URL(pathname + search, shop.url), {
    method: form || json ? 'POST' : method,
    headers: {
      accept: '*/*',
      'content-type': json ? 'application/json' : form && 'application/x-www-form-urlencoded',
      cookie: user ? cookieOf(user) : undefined,
      ...shop.headers,
      ...headers,
    },
    body: json ?? (form && formOf(form)),
  });
  return { ...response, location: response.headers.location };
}

export function register(shop, metadata) {
  const usual = { client_name: 'Reader', redirect_uris: [REDIRECT_URI], token_endpoint_auth_method: 'none' };
  return send(shop, `${shop.resource}/oauth/register`, { json: { ...usual, ...metadata } });
}

export async function newClient(shop, metadata) {
  return (await register(shop, metadata)).body.client_id;
}

/** Opens the authorization endpoint as `user`, who is `null` if nobody is logged in. */
export async function authorize(
  shop,
  clientId,
  { user = ADA, headers, verifier = randomUUID().repeat(2), ...parameters } = {},
) {
  newestVerifier = verifier;
  const query = formOf({
    response_type: 'code',
    client_id: clientId,
    redirect_uri: REDIRECT_URI,
    code_challenge: hash('sha256', verifier, 'base64url'),
    code_challenge_method: 'S256',
    resource: shop.resource,
    state: 'the state',
    ...parameters,
  });
  return { ...(await send(shop, `${shop.resource}/oauth/authorize?${query}`, { user, headers })), verifier };
}

/** Presses a button of a consent page. */
export async function press(shop, page, decision, { user = ADA, headers } = {}) {
  const [, action, consent] = /action="(.+?)"[^]*?name="consent" value="(.+?)"/.exec(page.text) ?? [];
  if (!action)
    throw new Error(
      `This is no consent page: ${page.status} ${page.location ?? page.text.split('<main>').at(-1)}`,
    );
  const response = await send(shop, action, { user, headers, form: { consent, decision } });
  verifiersByCode.set(/[?&]code=([^&]+)/.exec(response.location)?.[1], page.verifier ?? newestVerifier);
  return response;
}

/** The `returnTo` that a redirect gives the log-in page. */
export const returnToIn = ({ location }) =>
  new URL(location, 'https://shop.example').searchParams.get('next');

export const textOf = (page) => page.text.replace(/<style>[^]*<\/style>|<[^>]+>/g, '').replace(/\s+/g, ' ');

/** What a redirect tells the client. */
export const answerIn = ({ location }) => Object.fromEntries(new URL(location).searchParams);

export async function getCode(shop, clientId, { user, ...parameters } = {}) {
  const page = await authorize(shop, clientId, { user, ...parameters });
  return answerIn(await press(shop, page, 'allow', { user })).code;
}

export function askForToken(shop, { headers, ...form }) {
  return send(shop, `${shop.resource}/oauth/token`, { headers, form: { resource: shop.resource, ...form } });
}

export function exchange(shop, clientId, code, form) {
  const usual = {
    grant_type: 'authorization_code',
    code_verifier: verifiersByCode.get(code) ?? VERIFIER,
    redirect_uri: REDIRECT_URI,
  };
  return askForToken(shop, { ...usual, client_id: clientId, code, ...form });
}

/** The whole flow. Gives the token response, with the `client_id`. */
export async function signIn(shop, { clientId, ...parameters } = {}) {
  clientId ??= await newClient(shop);
  const code = await getCode(shop, clientId, parameters);
  const { body } = await exchange(shop, clientId, code, {
    redirect_uri: parameters.redirect_uri ?? REDIRECT_URI,
  });
  return { ...body, client_id: clientId };
}

/** Gives the next tokens in the same form, or the `error`. */
export async function refresh(shop, { client_id, refresh_token }, form) {
  const { body } = await askForToken(shop, {
    grant_type: 'refresh_token',
    client_id,
    refresh_token,
    ...form,
  });
  return { ...body, client_id };
}

/** Calls a tool with the access token. Gives the response, with the `caller` that the tool saw. */
export const call = (shop, tokens) => whoami(shop.url, { ...shop.headers, ...bearer(tokens.access_token) });
export const statusOf = async (shop, tokens) => (await call(shop, tokens)).status;
