import type { JsonObject } from '#core';
import { describe, nginxLocation } from './diagnose.js';
import { Failure } from './report.js';
import { request, type HttpReply } from './request.js';

/** `resource` is the endpoint's URL. Only on its host is the proxy the user's own. */
function missing(place: string, reply: HttpReply, resource: string): Failure {
  const { origin, pathname } = new URL(resource);
  const problem = `Clients cannot sign in: ${place} ${describe(reply)}, and not with a discovery document.`;
  if (!place.startsWith(`${origin}/`))
    return new Failure(`${problem} Check the issuer's URL in auth.authorizationServers.`);

  const path = new URL(place).pathname;
  const location = nginxLocation(path.startsWith('/.well-known/') ? path : pathname);
  const causes: Record<number, string> = {
    200: "The app's catch-all page answers there.",
    401: "The app's own guard answers there, so have it skip the mount's public routes.",
    403: 'A rule that denies dot-files is the usual cause.',
  };
  const cause = causes[reply.status] ?? 'The request does not reach the mount.';
  return new Failure(`${problem} ${cause} Pass that path to the mount. In nginx: ${location}`);
}

/** Gives the first document at these places. Like a client, it goes on after a refusal and stops at a page. */
export async function findDocument(places: readonly string[], resource: string): Promise<JsonObject> {
  let firstMiss: Failure | undefined;
  for (const place of places) {
    const reply = await request(place, { redirect: 'follow', headers: { accept: 'application/json' } });
    const { status, json } = reply;
    if (status === 200 && (json?.resource ?? json?.issuer)) return json!;
    const isDenied = status === 403 && place.startsWith(new URL('/', resource).href);
    if (status < 400 || status >= 500 || isDenied) throw missing(place, reply, resource);
    firstMiss ??= missing(place, reply, resource);
  }
  throw firstMiss;
}
