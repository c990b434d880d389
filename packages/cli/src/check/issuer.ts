import { isSameUrl, listOf, quote, type JsonObject } from '#core';
import { describe, nginxLocation } from './diagnose.js';
import { findDocument } from './documents.js';
import { Failure, type Report } from './report.js';
import { request, type RequestOptions } from './request.js';

const EMPTY_FORM = {
  method: 'POST',
  headers: { 'content-type': 'application/x-www-form-urlencoded' },
  body: '',
};

/** For each endpoint of `appLogin`, a request that can have no effect, and the statuses with which it refuses that. */
const PROBES: Record<string, [RequestOptions, statuses: number[]]> = {
  authorization_endpoint: [{}, [400]],
  token_endpoint: [EMPTY_FORM, [400, 401]],
  registration_endpoint: [{}, [405]],
};

/** In the order in which the specification has clients try them. */
function placesOf(issuer: string): string[] {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, '');
  const places = [
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
    `${origin}${path}/.well-known/openid-configuration`,
  ];
  return [...new Set(places)];
}

async function checkOwnEndpoints(metadata: JsonObject, resource: string): Promise<void> {
  for (const [name, [options, statuses]] of Object.entries(PROBES)) {
    const url = metadata[name];
    if (typeof url !== 'string') continue;
    const reply = await request(url, options);
    if (statuses.includes(reply.status)) continue;
    throw new Failure(
      `Clients cannot sign in: ${url} ${describe(reply)}, so a proxy or the app's own guard blocks it. Pass all ` +
        `below the endpoint's path to the mount. In nginx: ${nginxLocation(new URL(resource).pathname)}`,
    );
  }
}

/** Checks an authorization server that the endpoint at `resource` names. */
export async function checkIssuer(issuer: string, resource: string, report: Report): Promise<void> {
  const metadata = await findDocument(placesOf(issuer), resource);
  if (metadata.issuer !== issuer && metadata.issuer !== issuer.replace(/\/$/, '')) {
    report.error(
      `The issuer ${issuer} calls itself ${quote(metadata.issuer)}, so clients refuse its metadata. ` +
        'Write exactly that in auth.authorizationServers.',
    );
  }
  if (!listOf(metadata.code_challenge_methods_supported).includes('S256')) {
    report.error(
      `The issuer ${issuer} does not list S256 in code_challenge_methods_supported, so clients refuse to sign in. ` +
        'Turn on PKCE there, or put the mount in front of it with auth: appLogin({ … }).',
    );
  }
  if (!metadata.registration_endpoint && metadata.client_id_metadata_document_supported !== true) {
    report.warn(
      `The issuer ${issuer} lets no client register itself. ` +
        'Register each one by hand, or put the mount in front of it with auth: appLogin({ … }).',
    );
  }
  if (isSameUrl(issuer, resource)) await checkOwnEndpoints(metadata, resource);
}
