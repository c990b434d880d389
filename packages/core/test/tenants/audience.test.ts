import { expect, test } from 'vitest';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { createServer } from '@mcp-mount/test-support/deploy-server';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';

const URIS = ['depot://shelf/1', 'depot://shelf/2'];

async function start() {
  const logger = recordingLogger();
  const server = createServer({ logger, secrets: SECRETS });
  const site = await FASTIFY.start({ server, ...guarded() });
  const client = await site.connect({ headers: as({ subject: 'bob', tenant: 'globex' }) });
  const { inbox } = await client.listen({ toolsListChanged: true, resourceSubscriptions: URIS });
  const warnings = () => logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message);
  return { server, inbox, warnings };
}

test('a stray argument reaches everyone, with one warning if it could be meant as an audience', async () => {
  const { server, inbox, warnings } = await start();
  URIS.forEach(server.notifyResourceUpdated, server);
  for (const uri of URIS) expect((await inbox.take()).params.uri).toBe(uri);

  async function expectToArrive(stray) {
    await server.notifyToolsChanged(stray);
    await inbox.take('notifications/tools/list_changed');
  }
  for (const stray of ['change', null, [1], new Event('change'), {}, { subject: 'bob', scopes: [] }])
    await expectToArrive(stray);
  expect(warnings()).toEqual([]);
  for (const stray of [{ tenantId: 'acme' }, { id: 1, org: 'acme' }]) await expectToArrive(stray);
  expect(warnings()).toEqual([expect.stringContaining('neither "tenant" nor "subject"')]);
});
