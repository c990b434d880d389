import { timingSafeEqual } from 'node:crypto';
import { callerKey, digest, holderKey, randomId, type Auth } from '#core';
import { eventsError, type Dialect } from '../dialect.js';
import { HOUR_MS, MAX_CHALLENGES_PER_MINUTE } from '../limits.js';
import { PREFIX } from '../log/format.js';
import type { WebhookParts } from './parts.js';
import { post, type Target } from './post.js';

const VERIFIED_MS = 24 * HOUR_MS;
const MAX_REPLY_BYTES = 64 * 1024;

/** Throws unless the receiver has lately shown this caller that it wants webhooks, or does so now. */
export async function verifyReceiver(
  { host: { replicas }, privateOrigins }: WebhookParts,
  id: string,
  target: Target,
  auth: Auth,
  dialect: Dialect,
): Promise<void> {
  const key = `${PREFIX}verified:${digest([callerKey(auth), target.url])}`;
  if ((await replicas.get(key, 'at')) !== undefined) return;

  const counter = `${PREFIX}challenges:${digest([holderKey(auth), new URL(target.url).hostname])}`;
  const { count, expiresInMs } = await replicas.increment(counter, 60_000);
  if (count > MAX_CHALLENGES_PER_MINUTE) {
    const message = `One host gets at most ${MAX_CHALLENGES_PER_MINUTE} challenges a minute from a user. Try again later.`;
    throw eventsError(dialect, 'exhausted', message, { limit: 'verification', retryAfterMs: expiresInMs });
  }

  const challenge = randomId();
  const message = { type: 'verification', challenge };
  const { failure, body } = await post(
    id,
    target,
    `msg_verification_${randomId()}`,
    message,
    privateOrigins,
    MAX_REPLY_BYTES,
  );
  if (!body || !echoes(body, challenge)) {
    const reason = failure === undefined || failure.startsWith('http') ? 'challenge_failed' : failure;
    const advice =
      'It must have a public address, and answer with a 2xx and { "challenge": … } within ten seconds.';
    throw eventsError(dialect, 'callback', `The receiver was not verified (${reason}). ${advice}`, {
      reason,
    });
  }
  await replicas.write(key, 'at', String(Date.now()), VERIFIED_MS, { owner: holderKey(auth) });
}

function echoes(body: Buffer, challenge: string): boolean {
  try {
    const echo = (JSON.parse(new TextDecoder().decode(body)) as { challenge: unknown }).challenge;
    return typeof echo === 'string' && timingSafeEqual(Buffer.from(echo), Buffer.from(challenge));
  } catch {
    // It is no JSON object, or the lengths differ.
    return false;
  }
}
