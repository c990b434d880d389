// Turns new events into messages of the subscriptions that want them.
import { digest, randomId, type JobOutcome, type Queue } from '#core';
import { logsOf } from '../log/format.js';
import type { Item } from '../log/reader.js';
import { scanJob, sendJob, type FanOut, type Scan } from './jobs.js';
import type { WebhookParts } from './parts.js';
import { checkSubscriber, requireTerms } from './subscriber.js';
import type { Message, Subscription, Terms } from './subscriptions.js';

const USERS_AT_ONCE = 16;
const PAGE_SIZE = 32;
/** While a subscription has this many messages waiting, its later events stay in the log. */
const MAX_MESSAGES = 128;

export async function fanOut(
  { subscriptions }: WebhookParts,
  queue: Queue,
  job: FanOut,
): Promise<JobOutcome> {
  const wake = async (user: string): Promise<void> => {
    for (const id of await subscriptions.idsOf(user, job.event)) {
      const turn = await subscriptions.turnOf(id);
      if (turn !== undefined) await queue.add(scanJob(id, turn, job.at));
    }
  };
  const users = await subscriptions.usersOf(job.log);
  while (users.length > 0) await Promise.all(users.splice(0, USERS_AT_ONCE).map(wake));
  return 'done';
}

/** Scans one page. If its turn is over, an earlier run has done that, and may have died before it added the jobs. */
export async function scan(parts: WebhookParts, queue: Queue, { id, turn, at }: Scan): Promise<JobOutcome> {
  let subscription = await parts.subscriptions.read(id);
  if (!subscription) return 'done';
  const terms = requireTerms(subscription.terms);
  const logs = logsOf(terms.event, terms.caller.auth);

  if (subscription.turn === turn) {
    const waiting = [...subscription.messages.values()];
    if (waiting.length >= MAX_MESSAGES)
      return { retryInMs: waiting.some((each) => each.failures) ? 1000 : 50 };
    subscription = await scanPage(parts, subscription, terms, logs, at);
    if (!subscription) return { retryInMs: 0 };
  }

  const receiver = digest(new URL(terms.url).origin);
  const own = [...subscription.messages].filter(([, message]) => message.turn === turn);
  await Promise.all(own.map(([messageId]) => queue.add(sendJob(id, messageId, receiver))));
  // The job for an event that came during this turn was dropped as a duplicate of this one.
  if (await parts.reader.hasMore(logs, subscription.cursor))
    await queue.add(scanJob(id, subscription.turn, 0));
  return 'done';
}

async function scanPage(
  parts: WebhookParts,
  subscription: Subscription,
  terms: Terms,
  logs: readonly string[],
  emittedAt: number,
): Promise<Subscription | undefined> {
  const { cursor, turn } = subscription;
  const page = await parts.reader.read(logs, { ...cursor, at: Math.max(cursor.at, emittedAt) }, PAGE_SIZE);
  const added = new Map<string, Message>();
  if (page.truncated && terms.dialect === 'specification')
    added.set(`msg_gap_${randomId()}`, { turn, failures: 0, before: page.items[0]?.before ?? page.end });
  for (const { log, number, before, after } of await candidates(parts, terms, page.items))
    added.set(`msg_${randomId()}`, { turn, failures: 0, before, event: { log, number, after } });
  return parts.subscriptions.advance(subscription, page.end, added);
}

/** Leaves out the events that `match` refuses. All else is decided when a message is sent. */
async function candidates(
  parts: WebhookParts,
  terms: Terms,
  items: readonly Item[],
): Promise<readonly Item[]> {
  if (items.length === 0) return items;
  const subscriber = await checkSubscriber(parts, terms);
  if ('error' in subscriber) return items;
  const { type, args, auth } = subscriber;
  const verdicts = await Promise.allSettled(
    items.map(async ({ entry }) => type.matches(entry.data, args, auth)),
  );
  return items.filter((_, i) => verdicts[i]!.status === 'rejected' || verdicts[i]!.value);
}
