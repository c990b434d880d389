import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import type { Rig } from '../harness/rig.js';
import { RESOURCE, scopeNames } from '../servers/workload.js';
import { search, type Prepare } from './loads.js';
import { httpEntrant, measureRequests } from './requests.js';
import { takeTurns, type Figures } from './turns.js';

const FASTIFY = { host: 'fastify', tools: 10 } as const;

function searchWith(tokenFor: (port: number) => Promise<string>): Prepare {
  return async (port) => {
    await assert.rejects(search()(port), 'The server answers without a token.');
    return search({ headers: { authorization: `Bearer ${await tokenFor(port)}` } })(port);
  };
}

/** Runs `measure` beside an issuer, with one of its RS256 tokens and a load that carries that. */
export async function withIssuer(
  scopes: number,
  measure: (issuer: string, load: Prepare, token: string) => Promise<Figures>,
): Promise<Figures> {
  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const jwks = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const keyServer = createServer((_request, response) => response.end(jwks)).listen(0, '127.0.0.1');
  await once(keyServer, 'listening');
  const issuer = `http://127.0.0.1:${(keyServer.address() as AddressInfo).port}`;
  const scope = scopeNames(scopes).join(' ');
  const token = await new SignJWT({ iss: issuer, aud: RESOURCE, sub: 'reader', tenant: 'acme', scope })
    .setProtectedHeader({ alg: 'RS256' })
    .setExpirationTime('1h')
    .sign(privateKey);

  return measure(
    issuer,
    searchWith(async () => token),
    token,
  ).finally(() => keyServer.close());
}

export type Tokens = Record<'access_token' | 'refresh_token' | 'client_id', string>;

const oauthUrl = (port: number): string => `http://127.0.0.1:${port}/mcp/oauth`;

export function postForm(port: number, path: string, form: Record<string, string>): Promise<Response> {
  return fetch(oauthUrl(port) + path, {
    method: 'POST',
    body: new URLSearchParams(form),
    redirect: 'manual',
  });
}

/** Goes through the whole flow, as a client and its user do. */
export async function signIn(port: number): Promise<Tokens> {
  const base = oauthUrl(port);
  const registration = await fetch(`${base}/register`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({
      redirect_uris: ['http://127.0.0.1/callback'],
      token_endpoint_auth_method: 'none',
    }),
  });
  const { client_id } = (await registration.json()) as { client_id: string };
  const code_verifier = 'v'.repeat(43);
  const code_challenge = hash('sha256', code_verifier, 'base64url');
  const query = new URLSearchParams({
    response_type: 'code',
    client_id,
    code_challenge,
    code_challenge_method: 'S256',
  });
  const page = await (await fetch(`${base}/authorize?${query.toString()}`)).text();
  const allowed = await postForm(port, '/consent', {
    consent: /name="consent" value="(.+?)"/.exec(page)![1]!,
    decision: 'allow',
  });
  const code = new URL(allowed.headers.get('location')!).searchParams.get('code')!;
  const tokens = await postForm(port, '/token', {
    grant_type: 'authorization_code',
    client_id,
    code,
    code_verifier,
  });
  return { ...((await tokens.json()) as Tokens), client_id };
}

/** CPU time for a call with an RS256 token that the server has seen before. */
export function measureBearer(rig: Rig, scopes: number): Promise<Figures> {
  return withIssuer(scopes, (issuer, load) => measureRequests(rig, { ...FASTIFY, issuer }, load));
}

/** CPU time for a call with a token that the same process has issued. The floor is our call with a cached JWT. */
export function measureLogin(rig: Rig): Promise<Figures> {
  return withIssuer(10, async (issuer, load) => {
    const entrants = await Promise.all([
      httpEntrant(rig, { ...FASTIFY, library: 'ours', issuer }, load, 'floor'),
      httpEntrant(
        rig,
        { ...FASTIFY, library: 'ours', hasLogin: true },
        searchWith(async (port) => (await signIn(port)).access_token),
      ),
    ]);
    return takeTurns(entrants, rig.settings.rounds);
  });
}
