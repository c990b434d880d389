// Makes one attempt to deliver one message.
import { randomId, type JobOutcome, type JsonObject } from '#core';
import { encodeCursor } from '../log/cursor.js';
import type { Subscriber } from '../request.js';
import type { Send } from './jobs.js';
import type { WebhookParts } from './parts.js';
import { post, type Answer } from './post.js';
import { checkSubscriber, requireTerms } from './subscriber.js';
import { watermark, type Subscription, type Terms } from './subscriptions.js';

const MAX_ATTEMPTS = 8;
const FIRST_RETRY_MS = 5000;
/** With these, a receiver says that it will never take the message. */
const FINAL_STATUSES: readonly unknown[] = [410, 413];

export async function send(parts: WebhookParts, job: Send): Promise<JobOutcome> {
  const { host, subscriptions } = parts;
  const subscription = await subscriptions.read(job.id);
  const message = subscription?.messages.get(job.message);
  if (!subscription || !message) return 'done';
  const terms = requireTerms(subscription.terms);
  const subscriber = await checkSubscriber(parts, terms);
  if ('error' in subscriber) return terminate(parts, job.id, terms, subscriber.error);

  const { failure, status } = await attempt(parts, subscription, terms, subscriber, job.message);
  const failures = message.failures + 1;
  const isOver = !failure || failures >= MAX_ATTEMPTS || FINAL_STATUSES.includes(status);
  await subscriptions.settle(subscription, job.message, isOver ? undefined : { ...message, failures });
  if (!isOver) return { retryInMs: FIRST_RETRY_MS * 2 ** message.failures };
  if (failure) {
    const facts = { event: terms.event, subscription: job.id, failure, status, attempts: failures };
    host.log.warn(
      facts,
      'Gave up on a webhook. Its subscriber can still get the event with an older cursor.',
    );
  }
  return 'done';
}

async function attempt(
  { host, reader, privateOrigins }: WebhookParts,
  subscription: Subscription,
  terms: Terms,
  { type, args, auth, logs }: Subscriber,
  messageId: string,
): Promise<Answer> {
  const { event } = subscription.messages.get(messageId)!;
  const entry = event && (await reader.entry(logs[event.log]!, event.number));
  const cursor = encodeCursor(watermark(subscription, messageId));
  const isSpecified = terms.dialect === 'specification';
  // The message tells of a gap, or its event has expired while it waited.
  if (!entry)
    return isSpecified
      ? post(subscription.id, terms, messageId, { type: 'gap', cursor }, privateOrigins)
      : {};

  try {
    if (!(await type.matches(entry.data, args, auth))) return {};
  } catch (err) {
    host.log.error({ err, event: type.name }, "An event's match failed, which counts as a failed delivery.");
    return { failure: 'match' };
  }
  const body = { ...type.occurrence(entry), cursor };
  return post(subscription.id, terms, isSpecified ? messageId : entry.id, body, privateOrigins);
}

/** The receiver is told once. If it misses that, its next refresh is refused. */
async function terminate(
  parts: WebhookParts,
  id: string,
  terms: Terms,
  error: JsonObject,
): Promise<JobOutcome> {
  const wasLive = await parts.subscriptions.remove(id, terms.caller.auth);
  if (wasLive && terms.dialect === 'specification')
    await post(
      id,
      terms,
      `msg_terminated_${randomId()}`,
      { type: 'terminated', error },
      parts.privateOrigins,
    );
  return 'done';
}
