import { describe, expect, test } from 'vitest';
import { as } from '@mcp-mount/test-support/callers';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { heard, member, serveTracker, SETUPS, subscribe, SURE } from '@mcp-mount/test-support/tenants';

describe.each(SETUPS)('two tenants on $name', (setup) => {
  test('each lists, validates and calls only its own tool of a name', async () => {
    const { join, server } = await serveTracker(setup);
    const [acme, globex, nobody] = [await join('acme'), await join('globex'), await join(undefined)];
    const fields = async (client) =>
      (await client.result('tools/list')).tools.map(({ name, inputSchema }) => [
        name,
        ...(inputSchema.required ?? []),
      ]);

    expect(await fields(acme)).toEqual([['ping'], ['echo', 'severity'], ['create', 'severity']]);
    expect(await fields(globex)).toEqual([['ping'], ['echo', 'team'], ['create', 'team']]);
    expect(await fields(nobody)).toEqual([['ping']]);
    expect(textOf(await acme.call('echo', { severity: 1 }))).toBe('acme {"severity":1}');
    expect(textOf(await globex.call('echo', { severity: 1 }))).toMatch(/^Invalid arguments for echo.*team/s);
    expect(textOf(await nobody.call('echo'))).toBe('Unknown tool: echo');
    await expect(globex.result('resources/read', { uri: 'plan://acme' })).rejects.toThrow(
      'Resource not found',
    );
    expect(server.loads).toEqual(['acme', 'globex']);
  });

  test("a tenant's tool asks its user", async () => {
    const { url } = await serveTracker(setup);
    const transportOptions = { requestInit: { headers: member('globex') } };
    const client = await connectOfficial(url, { era: setup.era, transportOptions });
    const asked = [];
    client.setRequestHandler('elicitation/create', ({ params }) => asked.push(params.message) && SURE);
    expect(textOf(await client.callTool({ name: 'create', arguments: { team: 'a' } }))).toBe(
      'globex {"team":"a"}',
    );
    expect(asked).toEqual(['Create in globex?']);
  });

  test('a reload and a notice with an audience reach those subscribers alone', async () => {
    const { join, server } = await serveTracker(setup);
    const callers = [
      ['acme', 'ann'],
      ['acme', 'bob'],
      ['globex', 'ann'],
      [7, 'ann'],
    ];
    const streams = await Promise.all(callers.map(async (caller) => subscribe(await join(...caller))));

    await server.reloadSource('custom', 'acme');
    await server.notifyResourceUpdated('issue://1', { tenant: 'acme', subject: 'bob' });
    await server.notifyPromptsChanged({ tenant: 'globex', subject: 'ann' });
    await server.notifyToolsChanged({ tenant: 7 });
    await server.notifyResourceUpdated('issue://end');
    expect(
      (await Promise.all(streams.map(heard))).map((notices) =>
        notices.toSorted((a, b) => a.localeCompare(b)),
      ),
    ).toEqual([
      ['prompts', 'resources', 'tools'],
      ['issue://1', 'prompts', 'resources', 'tools'],
      ['prompts'],
      ['tools'],
    ]);
  });

  test("one cannot watch the other's resource", async () => {
    const globex = await (await serveTracker(setup)).join('globex');
    const watching = globex.listen({ resourceSubscriptions: ['plan://acme'] });
    if (setup.era === MODERN) expect((await watching).acknowledged.resourceSubscriptions).toEqual([]);
    else await expect(watching).rejects.toThrow('Resource not found');
  });

  if (setup.era !== MODERN) return;

  test('no shared cache may keep what a source gave', async () => {
    const acme = await (await serveTracker(setup)).join('acme');
    for (const method of ['tools/list', 'prompts/list', 'resources/list', 'resources/templates/list'])
      expect([method, (await acme.result(method)).cacheScope]).toEqual([method, 'private']);
    expect((await acme.result('resources/read', { uri: 'issue://1' })).cacheScope).toBe('private');
  });

  test('a task runs the tool of its key, which a worker could not work out from the stored claims', async () => {
    const source = { key: (auth) => auth.claims.apiKey };
    const site = await serveTracker(setup, { source });
    const headers = as({ subject: 'ann', claims: { apiKey: 'globex' } });
    const client = withTaskMethods(await site.connect({ headers, capabilities: WITH_TASKS }));
    const taskId = await client.start('create', { team: 'a' });
    const [key] = Object.keys((await client.asking(taskId)).inputRequests);
    await client.update(taskId, { [key]: SURE });
    expect(textOf((await client.ended(taskId)).result)).toBe('globex {"team":"a"}');
  });
});
