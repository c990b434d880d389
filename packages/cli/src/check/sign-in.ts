import { isSameUrl, isStringArray, METADATA_PATH, quote } from '#core';
import { droppedHeader } from './diagnose.js';
import { findDocument } from './documents.js';
import { checkIssuer } from './issuer.js';
import { Failure, type Report } from './report.js';
import type { HttpReply } from './request.js';

function requireOwnUrl(named: string, resource: string): void {
  if (isSameUrl(named, resource)) return;
  throw new Failure(
    `The server calls itself ${quote(named)}, so clients cannot sign in at ${resource}. Give the mount ` +
      `publicUrl: '${resource}'. If publicUrl is a function, have the proxy pass the client's Host on.`,
  );
}

/** Goes the way of a client from the endpoint's 401, up to the point where it would register. */
export async function checkSignIn(url: string, refusal: HttpReply, report: Report): Promise<void> {
  if (refusal.json?.jsonrpc === undefined) {
    return report.warn(
      'A proxy or a hook of the app answers 401 ahead of the mount, so clients cannot find out how to sign in. ' +
        "Unless you give them all API keys, let the endpoint's requests through to the mount's auth option.",
    );
  }
  const challenge = refusal.headers.get('www-authenticate');
  if (challenge === null) throw new Failure(droppedHeader('WWW-Authenticate'));
  const metadataUrl = /resource_metadata="(.*?)"/.exec(challenge)?.[1];
  // A mount that has only API keys names no metadata.
  if (metadataUrl === undefined) return;

  const { origin, pathname } = new URL(url);
  const resource = origin + pathname.replace(/\/$/, '');
  if (metadataUrl.endsWith(METADATA_PATH))
    requireOwnUrl(metadataUrl.slice(0, -METADATA_PATH.length), resource);
  const metadata = await findDocument([metadataUrl], resource);
  requireOwnUrl(String(metadata.resource), resource);
  // Some clients look at the root of the host before they have seen a challenge.
  await report.attempt(
    findDocument([resource.replace(origin, origin + METADATA_PATH), metadataUrl], resource),
  );

  const issuers = metadata.authorization_servers;
  if (!isStringArray(issuers) || issuers.length === 0 || !issuers.every((each) => URL.canParse(each)))
    throw new Failure(`${metadataUrl} names no issuer's URL. Give the mount auth.authorizationServers.`);
  for (const issuer of issuers) await report.attempt(checkIssuer(issuer, resource, report));
}
