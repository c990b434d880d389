import { setTimeout as delay } from 'node:timers/promises';
import type { LegacyClient } from './client.js';
import { describe, resultOf, UNSHARED_SECRETS } from './diagnose.js';
import { Failure, type Report } from './report.js';
import type { HttpReply } from './request.js';

const REQUESTS = 20;
/** For the news that a session has ended to reach the other replicas. */
const NEWS_MS = 1000;

/** Gives the first of 20 pings whose reply is as sought. */
async function findPing(
  client: LegacyClient,
  isSought: (reply: HttpReply) => boolean,
): Promise<HttpReply | undefined> {
  for (let sent = 0; sent < REQUESTS; sent++) {
    const reply = await client.ask('ping');
    if (isSought(reply)) return reply;
  }
  return undefined;
}

const isServed = ({ json }: HttpReply): boolean => json?.result !== undefined;

/** Every replica must know the client's session, and none may once it has ended. This ends it. */
export async function checkReplicas(client: LegacyClient, report: Report): Promise<void> {
  const refused = await findPing(client, (reply) => !isServed(reply));
  const ended = await client.send({ method: 'DELETE' });

  if (refused?.status === 429 || refused?.status === 503)
    return report.warn(
      `Skipped the replicas: the endpoint ${describe(refused)} to ${REQUESTS} requests in a row.`,
    );
  // The same token has just been accepted, so this replica cannot open it.
  if (refused?.status === 401) throw new Failure(UNSHARED_SECRETS);
  if (refused) resultOf(refused, client);
  if (ended.status >= 300) {
    return report.warn(
      `Skipped whether the replicas share a backend: the endpoint ${describe(ended)} to a DELETE. ` +
        'Have the proxy pass that method on, so that clients can end their sessions.',
    );
  }

  if (!(await findPing(client, isServed))) return;
  await delay(NEWS_MS);
  if (!(await findPing(client, isServed))) return;
  throw new Failure(
    'The replicas share no backend: a session that was ended on one still works on another, so notices, answers ' +
      'and tasks do not cross either. Give them all the same: new McpServer({ name, backend: redisBackend({ url }) }).',
  );
}
