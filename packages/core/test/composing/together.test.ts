import { defineResource, defineTool, McpServer, toolResult } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { toolSearch } from 'mcp-mount/search';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { breakStream, carried, resume, startSite } from '../resumption/server.js';
import { FETCH, NODE } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { deferred, heard, member, SURE, subscribe, testClient } from '@mcp-mount/test-support/tenants';

const byTenant = { key: (auth) => auth?.tenant };
const serverOf = (name, options) =>
  new McpServer({ name, secrets: SECRETS, logger: recordingLogger(), ...options });
const relayTo = (name) => async (_args, ctx) => toolResult(await ctx.callTool(name));

describe.each(ERAS)('in %s', (era) => {
  test('search finds and runs the tool of an included source, which calls one that asks and has a view', async () => {
    const seen = [];
    const note = (who) => (ctx, next) => (ctx.tool && seen.push(`${who} ${ctx.tool.name}`), next());
    const billing = serverOf('Billing').use(note('child'));
    billing.source('custom', byTenant, (tenant) => [
      defineTool('refund', { description: 'Refund an order.' }, relayTo('pay')),
      defineTool(
        'pay',
        { view: defineView('ui://billing/receipt', {}, () => `<p>${tenant}`) },
        async (_args, ctx) => {
          const { action } = await ctx.elicit('Pay?', z.object({ sure: z.boolean() }));
          return `${tenant} ${action}`;
        },
      ),
    ]);
    const mcp = serverOf('Shop', { extensions: [toolSearch()] }).use(note('parent'));
    mcp.include(billing, { prefix: 'billing' });

    for (const tenant of ['acme', 'globex']) {
      const auth = { subject: 'ann', tenant };
      const client = await testClient(mcp, { protocolVersion: era, auth, onElicit: () => SURE });
      const { tools } = (await client.callTool('search_tools', { query: 'refund' })).structuredContent;
      seen.length = 0;
      expect(textOf(await client.callTool('call_tool', { name: tools[0].name }))).toBe(`${tenant} accept`);
      expect(seen).toEqual(['parent billing_refund', 'child refund', 'parent billing_pay', 'child pay']);
      expect((await client.listTools()).tools.at(-1).name).toBe('billing_pay');
      expect((await client.readResource('ui://billing/receipt')).contents[0].text).toBe(`<p>${tenant}`);
    }
  });

  test('a cancellation reaches a call two levels down, and no further one starts', async () => {
    const [started, stopped] = [deferred(), deferred()];
    const server = serverOf('Shop').tool('outer', {}, relayTo('middle'));
    server.tool('inner', {}, (_args, { signal }) => {
      started.resolve();
      return new Promise((resolve) => signal.addEventListener('abort', () => resolve('aborted')));
    });
    server.tool('middle', {}, async (_args, ctx) => {
      await ctx.callTool('inner');
      await ctx.callTool('inner').catch(stopped.resolve);
    });
    const call = (await (await NODE.start({ server })).connect({ era })).send('tools/call', {
      name: 'outer',
    });
    await started;
    await call.cancel();
    expect((await stopped).name).toBe('AbortError');
  });

  test("a key or a load that throws for one tenant does not keep notices from another's subscribers", async () => {
    let isBroken = false;
    const failFor = (tenant, victim) => {
      if (isBroken && tenant === victim) throw new Error('No database.');
      return tenant;
    };
    const server = serverOf('Shop').resource('issue://end', {}, () => '');
    server.source('custom', { key: (auth) => failFor(auth.tenant, 'no-key') }, async (tenant) => [
      defineResource('issue://1', { title: failFor(tenant, 'no-load') }, () => ''),
    ]);
    const site = await FETCH.start({ server, ...guarded() });
    const streams = [];
    for (const tenant of ['no-key', 'no-load', 'acme'])
      streams.push(await subscribe(await site.connect({ era, headers: member(tenant) })));

    isBroken = true;
    await server.reloadSource('custom');
    await server.notifyResourceUpdated('issue://1');
    await streams[2].inbox.take('notifications/resources/updated');
    await server.notifyResourceUpdated('issue://end');
    const lists = ['tools', 'prompts', 'resources'];
    expect(await Promise.all(streams.map(heard))).toEqual([[], lists, lists]);
  });
});

test("a legacy stream that is resumed still hears only its own tenant's notices", async () => {
  const server = serverOf('Shop').resource('issue://{id}', { watch: true }, () => '');
  const site = await NODE.start({ server, ...guarded() });
  const client = await site.connect({ era: LEGACY, headers: member('acme') });
  (await subscribe(client)).cancel();
  client.headers['last-event-id'] = 'g1.lost.0';
  const stream = await client.openSessionStream();
  await heard(stream);
  await server.notifyToolsChanged({ tenant: 'globex' });
  await server.notifyPromptsChanged({ tenant: 'acme', subject: 'bob' });
  await server.notifyResourceUpdated('issue://1', { tenant: 'acme', subject: 'ann' });
  await server.notifyResourceUpdated('issue://end');
  expect(await heard(stream)).toEqual(['issue://1']);
});

test("a broken legacy stream brings an inner call's question to its own tenant alone", async () => {
  const [away, paid] = [deferred(), []];
  const server = serverOf('Shop').source('custom', byTenant, (tenant) => [
    defineTool('refund', {}, relayTo('pay')),
    defineTool('pay', {}, async (_args, ctx) => {
      await ctx.reportProgress(1);
      await away;
      await ctx.elicit('Pay?', z.object({ sure: z.boolean() }));
      return `paid ${paid.push(tenant)}`;
    }),
  ]);
  const site = await startSite(NODE, { server, ...guarded() });
  const client = await site.connect({ era: LEGACY, headers: member('acme') });
  const call = client.send('tools/call', { name: 'refund', _meta: { progressToken: 1 } });
  await call.inbox.take('notifications/progress');
  const lastId = await breakStream(call);
  away.resolve();

  const stranger = await site.connect({ era: LEGACY, headers: member('globex') });
  expect((await resume(stranger, lastId).response).statusCode).toBe(400);
  stranger.sessionId = client.sessionId;
  expect((await resume(stranger, lastId).response).statusCode).toBe(404);

  const rest = resume(client, lastId);
  const { id } = await rest.inbox.take('elicitation/create');
  await client.post({ jsonrpc: '2.0', id, result: SURE });
  expect([await carried(rest), paid]).toEqual([['elicitation/create', 'paid 1'], ['acme']]);
});
