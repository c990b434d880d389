import { describe, expect, test } from 'vitest';
import { as, guarded, SECRETS } from '../auth/support/callers.js';
import { createServer } from '../deploy/server.js';
import { FASTIFY } from '../support/hosts.js';
import { recordingLogger } from '../support/logger.js';
import { textOf } from '../support/messages.js';

const URIS = ['depot://shelf/1', 'depot://shelf/2'];

async function start() {
  const logger = recordingLogger();
  const server = createServer({ logger, secrets: SECRETS });
  const site = await FASTIFY.start({ server, ...guarded() });
  const client = await site.connect({ headers: as({ subject: 'bob', tenant: 'globex' }) });
  const { inbox } = await client.listen({ toolsListChanged: true, resourceSubscriptions: URIS });
  const warnings = () => logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message);
  return { server, client, inbox, warnings };
}

describe('a misspelt audience', () => {
  test.each([
    [{ tenantId: 'acme' }, 'tenant'],
    [{ tenant_id: 7 }, 'tenant'],
    [{ tenants: ['acme'] }, 'tenant'],
    [{ Tennant: 'acme' }, 'tenant'],
    [{ tenant: 'globex', subjectId: 'ada' }, 'subject'],
    [{ sub: 'ada' }, 'subject'],
  ])('throws, and tells nobody: %j', async (audience, meant) => {
    const { server, inbox } = await start();
    const error = expect.objectContaining({
      name: 'TypeError',
      message: expect.stringContaining(`"${meant}"`),
    });
    expect(() => server.notifyToolsChanged(audience)).toThrow(error);
    expect(() => server.notifyResourceUpdated(URIS[0], audience)).toThrow(error);
    await server.notifyResourceUpdated(URIS[1]);
    expect((await inbox.take()).params.uri).toBe(URIS[1]);
  });

  test('fails only its call if the handler does not await the notice', async () => {
    const { server, client } = await start();
    server.tool('tells', {}, (_args, ctx) => void ctx.notifyToolsChanged({ tenantId: 'acme' }));
    expect((await client.call('tells')).isError).toBe(true);
    expect(textOf(await client.call('echo'))).toBe('{}');
  });
});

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
  for (const stray of [{ id: 1, tenantId: 'acme' }, { org: 'acme' }]) await expectToArrive(stray);
  expect(warnings()).toEqual([expect.stringContaining('neither "tenant" nor "subject"')]);
});
