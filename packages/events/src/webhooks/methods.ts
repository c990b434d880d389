import {
  callerKey,
  digest,
  invalidParams,
  objectParam,
  quote,
  storedCallerOf,
  stringParam,
  type Auth,
  type Call,
  type JsonObject,
} from '#core';
import { dialectOf, eventsError, type Dialect } from '../dialect.js';
import { HOUR_MS, MAX_SUBSCRIPTIONS, MAX_URL_LENGTH } from '../limits.js';
import { encodeCursor } from '../log/cursor.js';
import { argumentsOf, findType, numberParam, readRequest } from '../request.js';
import { QUEUE, scanJob } from './jobs.js';
import type { WebhookParts } from './parts.js';
import { watermark, type Terms } from './subscriptions.js';
import { verifyReceiver } from './verify.js';

const SHORTEST_TTL_MS = 1000;
/** For how long a replaced secret signs beside the new one. */
const ROTATION_MS = 60_000;

/** Serves `events/subscribe`, which also refreshes a subscription. */
export async function subscribe(parts: WebhookParts, call: Call): Promise<JsonObject> {
  const { host, reader, subscriptions } = parts;
  const { params } = call.request;
  const dialect = dialectOf(call.peer);
  const auth = requireCaller(call, dialect);
  const { subscriber, cursor, maxAgeMs } = await readRequest(parts.types, call, dialect);
  const { url, secret } = readDelivery(objectParam(params, 'delivery'), dialect, parts.privateOrigins);
  // Without a grant, nothing tells us that the caller has lost their access.
  const longestMs = call.caller.grant ? 24 * HOUR_MS : HOUR_MS;
  const ttlMs = Math.min(Math.max(numberParam(params, 'ttlMs', 0) ?? Infinity, SHORTEST_TTL_MS), longestMs);
  const id = subscriptionId(call, url);
  const event = subscriber.type.name;

  const checkedAt = Date.now();
  const caller = await host.callers.recheck({ ...storedCallerOf(call.caller), auth });
  if (!caller || !subscriber.type.allows(caller.auth))
    throw eventsError(dialect, 'forbidden', 'This caller no longer has access to the event. Sign in again.');
  const live = await subscriptions.read(id);
  if (!live) await verifyReceiver(parts, id, { url, secret }, auth, dialect);

  const start = await reader.read(subscriber.logs, cursor, 0, maxAgeMs);
  const expiresAt = checkedAt + ttlMs;
  if (!(await subscriptions.list(id, event, auth, expiresAt))) {
    const message = `A user may have ${MAX_SUBSCRIPTIONS} webhook subscriptions. Unsubscribe from one first.`;
    throw eventsError(dialect, 'exhausted', message, { limit: 'subscriptions', max: MAX_SUBSCRIPTIONS });
  }
  const previous = previousSecret(live?.terms, secret);
  const terms = { event, arguments: argumentsOf(call), dialect, url, secret, previous, caller, checkedAt };
  await subscriptions.save(id, terms, start.end, expiresAt);

  const saved = await subscriptions.read(id);
  if (saved) {
    const job = scanJob(id, saved.turn, live ? checkedAt : 0);
    await host.replicas.withQueue(QUEUE, (queue) => queue.add(job));
  }
  const isRefresh = live && saved;
  const place = isRefresh ? watermark(saved) : start.end;
  // A quiet subscription's cursor must not age out of the retention.
  const isIdle = isRefresh && !(await reader.hasMore(subscriber.logs, place));
  return {
    id,
    refreshBefore: new Date(expiresAt).toISOString(),
    cursor: encodeCursor(isIdle ? { ...place, at: Math.max(place.at, checkedAt) } : place),
    truncated: !isRefresh && start.truncated,
  };
}

/** Serves `events/unsubscribe`, which needs no access to the event. */
export async function unsubscribe({ types, subscriptions }: WebhookParts, call: Call): Promise<JsonObject> {
  const dialect = dialectOf(call.peer);
  const auth = requireCaller(call, dialect);
  findType(types, call, dialect);
  const id = subscriptionId(call, stringParam(objectParam(call.request.params, 'delivery'), 'url'));
  if ((await subscriptions.remove(id, auth)) || dialect === 'chatgpt') return {};
  const message = 'This caller has no subscription with that name, those arguments and that URL.';
  throw eventsError(dialect, 'notFound', message, { kind: 'subscription' });
}

function requireCaller({ auth }: Call, dialect: Dialect): Auth {
  if (auth) return auth;
  throw eventsError(dialect, 'forbidden', 'Webhooks are only for callers who have signed in. Send a token.');
}

function subscriptionId(call: Call, url: string): string {
  return `sub_${digest([callerKey(call.auth), url, call.request.params.name, argumentsOf(call)])}`;
}

function previousSecret(terms: Terms | undefined, secret: string): Terms['previous'] {
  if (!terms || terms.secret === secret) return terms?.previous;
  return { secret: terms.secret, until: Date.now() + ROTATION_MS };
}

function readDelivery(
  delivery: JsonObject,
  dialect: Dialect,
  privateOrigins: readonly string[],
): { url: string; secret: string } {
  const mode = stringParam(delivery, 'mode');
  if (mode !== 'webhook') {
    const message = `events/subscribe is for the mode "webhook", and not for ${quote(mode)}.`;
    throw eventsError(dialect, 'unsupported', message, { feature: 'deliveryMode', value: mode });
  }
  const url = stringParam(delivery, 'url');
  const parsed = url.length <= MAX_URL_LENGTH ? URL.parse(url) : null;
  const isSecure = parsed && (parsed.protocol === 'https:' || privateOrigins.includes(parsed.origin));
  if (!isSecure || parsed.username || parsed.password) {
    throw invalidParams(
      `"delivery.url" must be an HTTPS URL of at most ${MAX_URL_LENGTH} characters, with no user or password. ` +
        'The server can allow another receiver with privateOrigins.',
    );
  }
  const { secret } = delivery;
  const key = Buffer.from(typeof secret === 'string' ? secret.slice('whsec_'.length) : '', 'base64');
  if (secret !== `whsec_${key.toString('base64')}` || key.length < 24 || key.length > 64)
    throw invalidParams('"delivery.secret" must be whsec_ and then the base64 of 24 to 64 random bytes.');
  return { url, secret };
}
