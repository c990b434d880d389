import { memoryBackend } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { as, guarded, SECRETS } from './callers.js';
import { whenFinished } from './cleanup.js';
import { recordingLogger } from './logger.js';
import { createServer } from './tenant-tracker.js';

export { SETUPS } from './callers.js';

export const SURE = { action: 'accept', content: { sure: true } };
export const LISTS = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

export const member = (tenant, subject = 'ann') => as({ subject, tenant });

/** Serves the tracker. `join(tenant)` connects one of its users. */
export async function serveTracker({ host, era }, options) {
  const logger = recordingLogger();
  const site = await host.start({
    server: createServer({ secrets: SECRETS, backend: memoryBackend(), logger, ...options }),
    ...guarded(),
  });
  const join = (tenant, subject, more) => site.connect({ era, headers: member(tenant, subject), ...more });
  return { ...site, logger, join };
}

export async function testClient(server, options) {
  const client = await createTestClient(server, options);
  whenFinished(() => client.close());
  return client;
}

export const clientOf = (server, tenant) => testClient(server, { auth: { subject: 'ann', tenant } });

/** A promise with its `resolve` and `reject`. */
export function deferred() {
  const ends = {};
  return Object.assign(new Promise((resolve, reject) => Object.assign(ends, { resolve, reject })), ends);
}

/** What a stream was told before the update of `issue://end`: URIs, and the methods of other notices. */
export async function heard({ inbox }) {
  const notices = [];
  for (;;) {
    const { method, params } = await inbox.take();
    if (params?.uri === 'issue://end') return notices;
    notices.push(params?.uri ?? method.split('/')[1]);
  }
}

export const subscribe = (client) =>
  client.listen({ ...LISTS, resourceSubscriptions: ['issue://1', 'issue://end'] });
