import { once } from 'node:events';
import { McpError, McpServer, ToolError } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createBookshop } from '@mcp-mount/examples/bookshop/server';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';

const CONFIRM = z.object({ confirm: z.boolean() });
const YES = { action: 'accept', content: { confirm: true } };
const updated = (uri) => ({ method: 'notifications/resources/updated', params: { uri } });
const withTool = (handler, options) => new McpServer({ name: 'Shop', ...options }).tool('go', {}, handler);

test('speaks 2026-07-28 unless told otherwise', async () => {
  const client = await createTestClient(withTool((_, ctx) => ctx.requestContext.protocolVersion));
  onTestFinished(client.close);
  expect(textOf(await client.callTool('go'))).toBe(MODERN);
});

test('names what is wrong with its arguments', async () => {
  await expect(createTestClient(createBookshop(), { protocolVersion: '2020-01-01' })).rejects.toThrow(
    /protocolVersion must be one of 2026-07-28, 2025-11-25/,
  );
  await expect(createTestClient({})).rejects.toThrow(/not an McpServer/);
});

test('starts a task for a request that declares the extension', async () => {
  const server = new McpServer({ name: 'Shop' }).tool('reindex', { task: 'optional' }, () => 'Done.');
  const client = await createTestClient(server);
  onTestFinished(client.close);
  expect(textOf(await client.callTool('reindex'))).toBe('Done.');

  const extensions = { 'io.modelcontextprotocol/tasks': {} };
  const _meta = { 'io.modelcontextprotocol/clientCapabilities': { extensions } };
  const { taskId } = await client.request('tools/call', { name: 'reindex', _meta });
  await expect
    .poll(() => client.request('tasks/get', { taskId, _meta }))
    .toMatchObject({ status: 'completed' });
});

describe.each([...ERAS, '2025-06-18', '2025-03-26', '2024-11-05'])(
  'a test client of %s',
  (protocolVersion) => {
    async function connect(server, options) {
      const client = await createTestClient(server, { protocolVersion, ...options });
      onTestFinished(client.close);
      return client;
    }

    test('calls tools, reads resources and gets prompts', async () => {
      const server = createBookshop()
        .prompt('review', { input: z.object({ title: z.string() }) }, ({ title }) => `Review ${title}.`)
        .tool('era', {}, (_, ctx) => ctx.requestContext.protocolVersion);
      const client = await connect(server);

      expect(textOf(await client.callTool('search_books', { query: 'dune' }))).toMatch(/Found 3 books/);
      expect(textOf(await client.callTool('era'))).toBe(protocolVersion);
      expect((await client.readResource('catalog://genres')).contents[0].text).toMatch(/^fiction/);
      expect((await client.getPrompt('review', { title: 'Dune' })).messages).toEqual([
        { role: 'user', content: { type: 'text', text: 'Review Dune.' } },
      ]);
      expect((await client.request('prompts/list')).prompts).toMatchObject([{ name: 'review' }]);
    });

    test('lists the tools of every page', async () => {
      const server = new McpServer({ name: 'Shop', pageSize: 2 });
      for (const name of 'abcde') server.tool(name, {}, () => name);
      const listed = await (await connect(server)).listTools();
      expect(listed.tools.map((tool) => tool.name).join('')).toBe('abcde');
      expect(listed.nextCursor).toBeUndefined();
    });

    test('gives a failed tool as a result, and a JSON-RPC error as an McpError', async () => {
      const server = withTool(() => {
        throw new ToolError('Sold out.');
      }).tool('refuse', {}, () => {
        throw new McpError(4001, 'Closed.', { until: 9 });
      });
      const client = await connect(server);
      expect(await client.callTool('go')).toMatchObject({ isError: true, content: [{ text: 'Sold out.' }] });
      const error = await client.callTool('refuse').catch((thrown) => thrown);
      expect(error).toBeInstanceOf(McpError);
      expect(error).toMatchObject({ code: 4001, message: 'Closed.', data: { until: 9 } });
    });

    test.each([
      [{ 'X-Locale': 'de' }, 'de'],
      [new Headers({ 'x-locale': 'fr' }), 'fr'],
      [{}, 'null'],
      [undefined, 'no headers'],
    ])('sends the headers %o', async (headers, expected) => {
      const server = withTool((_, ctx) => (ctx.headers ? String(ctx.headers.get('x-locale')) : 'no headers'));
      expect(textOf(await (await connect(server, { headers })).callTool('go'))).toBe(expected);
    });

    test('calls as its caller, under the access rules', async () => {
      const server = new McpServer({ name: 'Shop' }).tool(
        'go',
        { scopes: ['buy'] },
        (_, ctx) => ctx.auth.subject,
      );
      const buyer = await connect(server, { auth: { subject: 'ada', scopes: ['buy'] } });
      expect(textOf(await buyer.callTool('go'))).toBe('ada');
      await expect((await connect(server)).callTool('go')).rejects.toThrow(/insufficient_scope/);
    });

    test('gives each call all of its own progress before the result', async () => {
      const server = withTool(async (_, ctx) => {
        for (let done = 1; done <= 5000; done++) void ctx.reportProgress(done, 5000, String(ctx.requestId));
        return String(ctx.requestId);
      });
      const client = await connect(server);
      const reports = [[], []];
      const results = await Promise.all(
        reports.map((own) => client.callTool('go', {}, { onProgress: (report) => own.push(report) })),
      );
      for (const [index, own] of reports.entries()) {
        expect(own).toHaveLength(5000);
        expect(own.at(-1)).toEqual({ progress: 5000, total: 5000, message: textOf(results[index]) });
      }
      expect(client.notifications).toEqual([]);
    });

    test('answers questions through several rounds, and runs a step once', async () => {
      let holds = 0;
      const server = withTool(async (_, ctx) => {
        await ctx.step('hold', () => ++holds);
        const [pay, wrap] = await Promise.all([ctx.elicit('Pay?', CONFIRM), ctx.elicit('Wrap?', CONFIRM)]);
        return `${pay.data.confirm} ${wrap.action} ${(await ctx.elicit('Sure?', CONFIRM)).action}`;
      });
      const asked = [];
      async function onElicit({ mode, message, requestedSchema }) {
        asked.push([mode, message, Object.keys(requestedSchema.properties)]);
        return message === 'Wrap?' ? { action: 'decline' } : YES;
      }
      expect(textOf(await (await connect(server, { onElicit })).callTool('go'))).toBe('true decline accept');
      expect(asked).toEqual(['Pay?', 'Wrap?', 'Sure?'].map((message) => ['form', message, ['confirm']]));
      expect(holds).toBe(1);
    });

    test('cannot be asked without onElicit', async () => {
      const client = await connect(withTool((_, ctx) => ctx.elicit('Pay?', CONFIRM)));
      await expect(client.callTool('go')).rejects.toMatchObject({ code: -32021 });
    });

    test('rejects only the call whose callback threw', async () => {
      const server = new McpServer({ name: 'Shop' }).tool(
        'ask',
        { input: z.object({ text: z.string() }) },
        async ({ text }, ctx) => {
          await ctx.reportProgress(1);
          await ctx.elicit('First?', CONFIRM);
          return (await ctx.elicit(text, CONFIRM)).action;
        },
      );
      const failure = new Error('An assertion failed.');
      const fail = () => {
        throw failure;
      };
      const answers = { 'First?': YES, good: YES, slip: { action: 'accept', data: {} }, nothing: null };
      const client = await connect(server, {
        onElicit: ({ message }) => (message === 'bad' ? fail() : answers[message]),
      });

      const [bad, good, slip, nothing, reported] = await Promise.allSettled([
        ...['bad', 'good', 'slip', 'nothing'].map((text) => client.callTool('ask', { text })),
        client.callTool('ask', { text: 'good' }, { onProgress: fail }),
      ]);
      expect([bad.reason, textOf(good.value), reported.reason]).toEqual([failure, 'accept', failure]);
      for (const { reason } of [slip, nothing]) expect(reason.message).toMatch(/^onElicit must give/);
    });

    test('cancels a running call, a question, and a call that has not begun', async () => {
      const signals = [];
      const server = withTool(async (_, ctx) => {
        signals.push(ctx.signal);
        void ctx.reportProgress(1);
        await once(ctx.signal, 'abort');
      }).tool('ask', {}, (_, ctx) => ctx.elicit('Pay?', CONFIRM));
      const [running, asking] = [new AbortController(), new AbortController()];
      const client = await connect(server, { onElicit: () => new Promise(() => asking.abort('no answer')) });

      const options = { signal: running.signal, onProgress: () => running.abort('enough') };
      await expect(client.callTool('go', {}, options)).rejects.toBe('enough');
      await expect(client.callTool('go', {}, options)).rejects.toBe('enough');
      await expect(client.callTool('ask', {}, { signal: asking.signal })).rejects.toBe('no answer');
      expect(signals.map((signal) => signal.aborted)).toEqual([true]);
    });

    test('has each announced change once, in order, by the time a call returns', async () => {
      const server = withTool(async (_, ctx) => {
        void ctx.notifyToolsChanged();
        void ctx.notifyResourceUpdated('books://1');
        void ctx.notifyPromptsChanged();
        void ctx.notifyResourceUpdated('books://2');
        void ctx.notifyResourcesChanged();
      }).resource('books://{id}', { name: 'book' }, () => '');
      const client = await connect(server);
      if (protocolVersion === MODERN) {
        const notifications = { toolsListChanged: true, resourceSubscriptions: ['books://2'] };
        expect(await client.request('subscriptions/listen', { notifications })).toMatchObject({
          notifications,
        });
      } else {
        await client.request('resources/subscribe', { uri: 'books://2' });
      }

      await client.callTool('go');
      expect(client.notifications).toStrictEqual([
        { method: 'notifications/tools/list_changed' },
        updated('books://1'),
        { method: 'notifications/prompts/list_changed' },
        updated('books://2'),
        { method: 'notifications/resources/list_changed' },
      ]);
    });

    test('hears nothing of a hidden resource, and nothing after it has closed', async () => {
      const visible = (auth) => auth?.subject === 'ada';
      const server = new McpServer({ name: 'Shop' }).resource(
        'shop://till',
        { name: 'till', visible },
        () => '',
      );
      const [ada, bob] = [await connect(server, { auth: { subject: 'ada' } }), await connect(server)];
      await server.notifyResourceUpdated('shop://till');
      await ada.close();
      await server.notifyResourceUpdated('shop://till');
      expect([ada.notifications, bob.notifications]).toEqual([[updated('shop://till')], []]);
    });

    test('runs the lifespan from the first client to the last, and aborts calls on close', async () => {
      const events = [];
      async function* lifespan() {
        events.push('start');
        try {
          yield {};
        } finally {
          events.push('end');
        }
      }
      const server = withTool((_, ctx) => once(ctx.signal, 'abort').then(() => {}), { lifespan });
      const [first, second] = [await connect(server), await connect(server)];
      const call = first.callTool('go').catch((error) => error.message);
      await first.close();
      expect([await call, events]).toEqual([expect.stringMatching(/shut down/), ['start']]);
      await expect(first.listTools()).rejects.toThrow('This test client is closed.');
      await second.close();
      expect(events).toEqual(['start', 'end']);
    });

    test('ends a call whose question is open when it closes', async () => {
      const server = withTool((_, ctx) => ctx.elicit('Pay?', CONFIRM));
      const client = await connect(server, { onElicit: () => new Promise(() => void client.close()) });
      await expect(client.callTool('go')).rejects.toThrow(/is closed|shut down/);
    });

    test('rejects with the failure of the lifespan', async () => {
      async function* lifespan() {
        yield await Promise.reject(new Error('No database.'));
      }
      await expect(connect(new McpServer({ name: 'Shop', lifespan }))).rejects.toThrow('No database.');
    });
  },
);

test('a message is held to maxValues, as on a mount', async () => {
  const mcp = new McpServer({ name: 'shop' }).tool('count', {}, () => 'Counted.');
  const client = await createTestClient(mcp, { maxValues: 100 });
  await expect(client.callTool('count', { list: Array(100).fill(0) })).rejects.toThrow('100 JSON values');
  await client.close();
});
