import { McpServer } from 'mcp-mount';
import { toolSearch } from 'mcp-mount/search';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { textOf } from '@mcp-mount/test-support/messages';
import { testClient } from '@mcp-mount/test-support/tenants';
import { OFFICIAL_ERA_TARGETS } from '@mcp-mount/test-support/official-client';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { createServer } from './server.js';

const SERVER = new URL('server.ts', import.meta.url);
const LISTED = ['search_tools', 'call_tool', 'call_read_tool', 'whoami', 'rebuild', 'chart'];
const namesOf = ({ tools }) => tools.map(({ name }) => name);
const found = async (client, query, limit) =>
  namesOf((await client.callTool('search_tools', { query, limit })).structuredContent);

test.each(OFFICIAL_ERA_TARGETS)(
  'the official client finds a tool, runs it and answers its question: $name',
  async ({ connect }) => {
    const client = await connect(SERVER);
    client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: {} }));
    const call = (name, args) => client.callTool({ name, arguments: args });
    expect(namesOf(await client.listTools())).toEqual(LISTED);
    const [tool] = (await call('search_tools', { query: 'read my invoices' })).structuredContent.tools;
    expect(tool).toMatchObject({
      name: 'getInvoice',
      inputSchema: { required: ['id'] },
      annotations: { readOnlyHint: true },
    });
    expect(await call('call_read_tool', { name: tool.name, arguments: { id: 2 } })).toEqual(
      await call(tool.name, { id: 2 }),
    );
    expect(textOf(await call('call_tool', { name: 'delete_invoice' }))).toBe('accept');
  },
);

test('its own tools have a title and the hints that directories ask for', async () => {
  const { tools } = await (await testClient(createServer())).listTools();
  expect(tools.slice(0, 3).map(({ title, annotations }) => [title, annotations])).toEqual([
    ['Search tools', { readOnlyHint: true, destructiveHint: false, openWorldHint: false }],
    ['Run a tool', { readOnlyHint: false, destructiveHint: true, openWorldHint: true }],
    ['Run a read-only tool', { readOnlyHint: true, destructiveHint: false, openWorldHint: true }],
  ]);
});

describe('who may find and run what', () => {
  const connect = (auth) => testClient(createServer(), { auth });

  test('a hidden, a disabled and an app-only tool are as unknown as a missing one', async () => {
    const client = await connect({ subject: 'ada' });
    expect((await found(client, 'invoice', 100)).sort()).toEqual([
      'delete_invoice',
      'getInvoice',
      'refund_invoice',
    ]);
    for (const name of ['audit_invoice', 'old_invoice', 'next_invoice_page', 'call_tool', 'missing']) {
      expect(await found(client, name, 100)).not.toContain(name);
      for (const through of ['call_tool', 'call_read_tool']) {
        expect(textOf(await client.callTool(through, { name }))).toBe(
          `Unknown tool: ${name}. Find one with search_tools.`,
        );
      }
    }
    expect(await found(await connect({ subject: 'root' }), 'audit')).toEqual(['audit_invoice']);
  });

  test('a client that shows views lists an app-only tool, and can call it only by its name', async () => {
    const site = await FASTIFY.start({ server: createServer() });
    const client = await site.connect({ capabilities: { extensions: { 'io.modelcontextprotocol/ui': {} } } });
    const name = 'next_invoice_page';
    expect(namesOf(await client.result('tools/list'))).toEqual([...LISTED, name]);
    expect(textOf(await client.call(name))).toBe('page');
    expect(textOf(await client.call('call_tool', { name }))).toContain('Unknown tool');
    expect(namesOf((await client.call('search_tools', { query: name })).structuredContent)).not.toContain(
      name,
    );
  });

  test('call_read_tool runs only what says that it only reads', async () => {
    const client = await connect();
    expect(await client.callTool('call_read_tool', { name: 'whoami' })).toMatchObject({
      isError: true,
      content: [{ text: 'The tool "whoami" is not read-only. Run it with call_tool.' }],
    });
  });

  test("the target's scopes and validation apply, and a missing scope starts a step-up", async () => {
    const site = await FASTIFY.start({
      server: createServer(),
      auth: { identify: () => ({ subject: 'ada' }) },
    });
    const client = await site.connect();
    const sent = client.send('tools/call', { name: 'call_read_tool', arguments: { name: 'refund_invoice' } });
    expect((await sent.reply()).error.message).toContain('refunds');
    expect(await sent.response).toMatchObject({ statusCode: 403 });
    expect(textOf(await client.call('call_tool', { name: 'getInvoice' }))).toContain(
      'Invalid arguments for getInvoice',
    );
    expect(textOf(await client.call('call_tool', { name: 'getInvoice', id: 1 }))).toContain(
      'Invalid arguments for call_tool',
    );
  });

  test("a source's tools are found by their own tenant, and an included server's by all", async () => {
    const server = createServer();
    for (const tenant of ['acme', 'globex']) {
      const client = await testClient(server, { auth: { subject: 'ada', tenant } });
      expect(namesOf(await client.listTools())).toEqual(LISTED);
      expect(await found(client, 'parcels')).toEqual([`ship_for_${tenant}`]);
      expect(textOf(await client.callTool('call_read_tool', { name: `ship_for_${tenant}` }))).toBe(tenant);
      expect(await found(client, 'stock')).toEqual(['stock_count']);
      expect(textOf(await client.callTool('call_read_tool', { name: 'stock_count' }))).toBe('3');
    }
  });

  test('search follows the catalog as it changes', async () => {
    const server = createServer();
    const client = await testClient(server);
    expect(await found(client, 'old')).toEqual([]);
    await server.enableTool('old_invoice');
    expect(await found(client, 'old')).toEqual(['old_invoice']);
    server.removeTool('old_invoice');
    server.tool('old_invoice', { description: 'Now about zebras.' }, () => '');
    expect(await found(client, 'zebra')).toEqual(['old_invoice']);
  });

  test("an included server's own search works under its prefix, and is not listed by a parent that searches", async () => {
    const plain = await testClient(
      new McpServer({ name: 'Plain' }).include(createServer(), { prefix: 'shop' }),
    );
    const { tools } = (await plain.callTool('shop_search_tools', { query: 'reads' })).structuredContent;
    expect(
      textOf(await plain.callTool('shop_call_read_tool', { name: tools[0].name, arguments: { id: 1 } })),
    ).toBe('100');
    const parent = new McpServer({ name: 'Parent', extensions: [toolSearch()] }).include(createServer(), {
      prefix: 'shop',
    });
    const client = await testClient(parent);
    expect([...namesOf(await client.listTools()), ...(await found(client, 'search tools'))]).not.toContain(
      'shop_search_tools',
    );
  });
});

test('middleware sees only the target, with arguments that were sent as text too', async () => {
  const client = await testClient(createServer());
  await client.callTool('call_tool', { name: 'getInvoice', arguments: '{"id":1}' });
  expect(JSON.parse(textOf(await client.callTool('seen')))).toEqual([
    ['getInvoice', 'getInvoice', { id: 1 }],
  ]);
});

test('a target with an optional task runs as one', async () => {
  const site = await FASTIFY.start({ server: createServer() });
  const client = await site.connect({
    capabilities: { extensions: { 'io.modelcontextprotocol/tasks': {} } },
  });
  const { taskId } = await client.call('call_tool', { name: 'export_report', arguments: { year: 2026 } });
  await expect
    .poll(async () => (await client.result('tasks/get', { taskId })).result?.content)
    .toEqual([{ type: 'text', text: 'of 2026' }]);
});

describe('ranking', () => {
  const TOOLS = {
    listPullRequests: {},
    'parse-HTTPHeaders': {},
    get_me: {},
    close_issue: { description: 'Closes an issue.' },
    reopen_issue: {
      description: 'Reopens an issue that somebody has closed, and tells all who watch the issue.',
    },
    t1: { input: z.object({ address: z.object({ postalCode: z.string() }) }) },
    t2: { title: 'Weather forecast' },
    t3: { description: 'Crée une réservation.' },
    t4: { description: 'Показывает список заказов' },
    t5: { description: 'Удаляет пользователя' },
    t6: { description: '查询订单的物流状态' },
    t7: { description: '添加一本书' },
    t8: { description: 'カレンダーに予定を追加します' },
    t9: { description: '회의실을 예약합니다' },
    t10: { description: 'ค้นหาเที่ยวบินราคาถูก' },
    t11: { description: 'إرسال الفاتورة' },
    t12: { description: 'मौसम की जानकारी' },
  };

  function connect() {
    const mcp = new McpServer({ name: 'Ranking', extensions: [toolSearch()] });
    for (const [name, options] of Object.entries(TOOLS)) mcp.tool(name, options, () => '');
    return testClient(mcp);
  }

  test.each([
    ['pull request', 'listPullRequests'],
    ['LISTPULLREQUESTS', 'listPullRequests'],
    ['http header', 'parse-HTTPHeaders'],
    ['me', 'get_me'],
    ['Can you help me with closing the issues?', 'close_issue'],
    ['reopen_issue', 'reopen_issue'],
    ['postal_code', 't1'],
    ['ｆｏｒｅｃａｓｔｓ', 't2'],
    ['creer reservation', 't3'],
    ['мои заказы', 't4'],
    ['удалить пользователей', 't5'],
    ['我的订单在哪里', 't6'],
    ['书', 't7'],
    ['予定の追加', 't8'],
    ['회의실 예약', 't9'],
    ['เที่ยวบิน', 't10'],
    ['فاتورة', 't11'],
    ['मौसम', 't12'],
  ])('%s finds %s first', async (query, name) => {
    expect((await found(await connect(), query))[0]).toBe(name);
  });

  test.each(['', '  ?! ', 'zebra', 'constructor __proto__'])('%j finds nothing', async (query) => {
    expect(await found(await connect(), query)).toEqual([]);
  });

  test('a search gives 5 tools by default and at most 100, for a query of at most 4,096 characters', async () => {
    const mcp = new McpServer({ name: 'Many', extensions: [toolSearch()] });
    for (let index = 0; index < 120; index++) mcp.tool(`note_${index}`, {}, () => '');
    const client = await testClient(mcp);
    expect(await found(client, 'note')).toHaveLength(5);
    expect(await found(client, 'note'.padEnd(4096), 100)).toHaveLength(100);
    for (const args of [{ query: 'note', limit: 101 }, { query: 'x'.repeat(4097) }]) {
      expect(textOf(await client.callTool('search_tools', args))).toContain('Invalid arguments');
    }
  });
});

describe('among tools that look alike', () => {
  const fields = (count, description?) => ({
    type: 'object',
    properties: Object.fromEntries(
      Array.from({ length: count }, (_, index) => [`customField${index}`, { type: 'string', description }]),
    ),
  });
  const KINDS = ['draft', 'item', 'note', 'copy', 'reminder', 'payment', 'export', 'label'];

  function connect(tools) {
    const mcp = new McpServer({ name: 'Billing', extensions: [toolSearch()] });
    for (const [name, options] of Object.entries(tools)) mcp.tool(name, options, () => '');
    for (const kind of KINDS)
      mcp.tool(`invoice_${kind}`, { description: `Create the ${kind} of an invoice.` }, () => '');
    return testClient(mcp);
  }

  test.each([
    ['200 fields', { input: fields(200) }],
    ['a long description', { description: 'Bills the customer by the agreed terms. '.repeat(200) }],
  ])('a tool with %s is found by its name', async (_what, options) => {
    const client = await connect({ create_invoice: options });
    for (const query of ['create invoice', 'Creating an invoice', 'createInvoice'])
      expect((await found(client, query))[0]).toBe('create_invoice');
    expect(await found(client, 'create a new invoice for Acme')).toContain('create_invoice');
  });

  test('each tool that a query names comes first, and a plain word in a sentence names none', async () => {
    const client = await connect({ get: { input: fields(200) }, 'users-list': {}, voidIt: {} });
    expect((await found(client, 'invoice_note, get and "users-list"')).slice(0, 3)).toEqual([
      'invoice_note',
      'get',
      'users-list',
    ]);
    expect((await found(client, 'get the draft of an invoice with voidIt.')).slice(0, 2)).toEqual([
      'voidIt',
      'invoice_draft',
    ]);
    const names = KINDS.map((kind) => `invoice_${kind}`);
    expect(await found(client, names.join(' '))).toEqual(names);
  });

  test.each([
    [5, 50_000],
    [5, 15_000],
    [100, 1000],
  ])(
    '%i matches of %i characters are all named within 40,000, and a name gives the rest',
    async (limit, size) => {
      const input = fields(size / 250, 'x'.repeat(200));
      const names = Array.from({ length: limit }, (_, index) => `report_${index}`);
      const options = { input, description: '"Reports"\n'.repeat(40), annotations: { readOnlyHint: true } };
      const client = await connect(Object.fromEntries(names.map((name) => [name, options])));
      const result = await client.callTool('search_tools', { query: 'report', limit });
      const { tools, note } = result.structuredContent;
      expect(textOf(result).length).toBeLessThanOrEqual(40_000);
      expect(namesOf({ tools })).toEqual(names);
      expect(Object.hasOwn(tools[0], 'inputSchema')).toBe(size < 40_000);
      expect(tools.at(-1)).toEqual({
        name: names.at(-1),
        description: options.description.slice(0, 160),
        annotations: { readOnlyHint: true },
      });
      expect(note).toContain('search for its name alone');
      const [whole] = (await client.callTool('search_tools', { query: names.at(-1) })).structuredContent
        .tools;
      expect(whole).toMatchObject({ name: names.at(-1), inputSchema: input });
    },
  );
});

test('mistakes in the options are refused', () => {
  expect(() => toolSearch({ always: 'whoami' })).toThrow('always must be an array');
  expect(() => toolSearch({ allways: [] })).toThrow('no option "allways"');
});
