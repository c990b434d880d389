import fc from 'fast-check';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { as, createServer, whoami } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { WITH_TASKS } from '@mcp-mount/test-support/task-client';
import { member, serveTracker, SETUPS, SURE } from '@mcp-mount/test-support/tenants';

const TENANTS = ['acme', 'globex', 'initech'];
/** Each tenant's tools declare one of these, and the server is told to drop the others. */
const ARGS = { severity: 1, team: 'a', note: 'b' };
const ignoreArguments = Object.keys(ARGS);
const callers = fc.record({
  tenant: fc.constantFrom(...TENANTS),
  subject: fc.constantFrom('ann', 'bob'),
  clientId: fc.constantFrom(undefined, 'editor'),
});

const completion = (ref) => ['completion/complete', { ref, argument: { name: 'name', value: '' } }];
const READS = [
  ['tools/list'],
  ['prompts/list'],
  ['resources/list'],
  ['resources/templates/list'],
  ['tools/call', { name: 'echo', arguments: ARGS }],
  ['prompts/get', { name: 'triage', arguments: { name: 'a' } }],
  ['resources/read', { uri: 'issue://1' }],
  completion({ type: 'ref/prompt', name: 'triage' }),
  completion({ type: 'ref/resource', uri: 'issue://{name}' }),
];

/** Each has one caller get something to carry, and gives the request with which a caller presents it. */
const CARRIED = {
  async session(site, headers) {
    const client = await site.connect({ era: LEGACY, headers });
    return (other) => client.request('tools/list', {}, { headers: other });
  },
  async requestState(site, headers) {
    const client = await site.connect({ headers });
    const { requestState, inputRequests } = await client.call('create', ARGS);
    const inputResponses = { [Object.keys(inputRequests)[0]]: SURE };
    const params = { name: 'create', arguments: ARGS, requestState, inputResponses };
    return (other) => client.request('tools/call', params, { headers: other });
  },
  async task(site, headers) {
    const client = await site.connect({ headers, capabilities: WITH_TASKS });
    const { taskId } = await client.call('create', ARGS);
    return (other) => client.request('tasks/get', { taskId }, { headers: other });
  },
  async cursor(site, headers) {
    const client = await site.connect({ headers });
    const { nextCursor } = await client.result('resources/list');
    return (other) => client.request('resources/list', { cursor: nextCursor }, { headers: other });
  },
};

const tenantsIn = (reply) => TENANTS.filter((tenant) => JSON.stringify(reply).includes(tenant));

describe.each(SETUPS)('on $name', (setup) => {
  test('nothing crosses tenants, whoever does what in whichever order', async () => {
    // With room for two of the three tenants, keys are also dropped and loaded again all the time.
    const site = await serveTracker(setup, { source: { maxKeys: 2 }, ignoreArguments });
    const kinds = setup.era === MODERN ? ['requestState', 'task', 'cursor'] : ['session'];

    async function read([caller, [method, params], reloads]) {
      const client = await site.connect({ era: setup.era, headers: as(caller) });
      const [result] = await Promise.all([
        client.result(method, params),
        reloads && site.server.reloadSource('custom'),
      ]);
      expect(tenantsIn(result)).toEqual([caller.tenant]);
    }
    async function carry([owner, change, kind]) {
      const other = { ...owner, ...change };
      const present = await CARRIED[kind](site, as(owner));
      const reply = await present(as(other));
      const isOwner = Object.keys(change).every((key) => owner[key] === change[key]);
      expect('result' in reply).toBe(isOwner);
      expect(tenantsIn(reply).filter((tenant) => tenant !== other.tenant)).toEqual([]);
    }
    const change = fc.oneof(
      callers,
      callers.map(({ tenant }) => ({ tenant })),
    );
    const operation = fc.oneof(
      fc.tuple(callers, fc.constantFrom(...READS), fc.boolean()).map((given) => [read, given]),
      fc.tuple(callers, change, fc.constantFrom(...kinds)).map((given) => [carry, given]),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(operation, { minLength: 6, maxLength: 6 }), async (operations) => {
        await Promise.all(operations.map(([run, given]) => run(given)));
      }),
      { seed: 20_260_728, numRuns: 12 },
    );
  });
});

test.each(['session', 'requestState', 'task'])(
  'a %s that was made without a tenant opens under none, nor the other way round',
  async (kind) => {
    const source = { key: () => 'acme' };
    const site = await serveTracker({ host: FASTIFY }, { source, ignoreArguments });
    const withoutTenant = await CARRIED[kind](site, member(undefined));
    expect(await withoutTenant(member(undefined))).toHaveProperty('result');
    expect(await withoutTenant(member('globex'))).toHaveProperty('error');
    const withTenant = await CARRIED[kind](site, member('acme'));
    expect(await withTenant(member(undefined))).toHaveProperty('error');
  },
);

test.for(['tenantId', 'tenant_id'])('a caller that has %s in place of tenant is refused', async (key) => {
  const server = createServer();
  const caller = { subject: '1', [key]: 'acme' };
  await expect(createTestClient(server, { auth: caller })).rejects.toThrow(`Give its ${key} as tenant`);
  for (const tenant of ['acme', null])
    await (await createTestClient(server, { auth: { ...caller, tenant } })).close();
});

const NO_IDS = [
  { id: 'acme' },
  { toString: () => 'acme' },
  ['acme'],
  true,
  NaN,
  2 ** 53,
  Promise.resolve('acme'),
];

test.for(NO_IDS.map((tenant) => ({ tenant })))(
  'the tenant $tenant is refused, and the log says why',
  async ({ tenant }) => {
    const logger = recordingLogger();
    const server = createServer({ logger });
    const caller = { subject: '1', tenant };
    const { url } = await FASTIFY.start({ server, auth: { identify: () => caller } });
    expect((await whoami(url)).status).toBe(503);
    expect(logger.lines.find(({ level }) => level === 'error').err.message).toContain(
      "A caller's tenant must be",
    );
    await expect(createTestClient(server, { auth: caller })).rejects.toThrow("A caller's tenant must be");
  },
);
