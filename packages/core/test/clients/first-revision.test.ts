import { McpServer } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { Client as Client1_0 } from 'sdk-1.0/client/index.js';
import { StdioClientTransport as Stdio1_0 } from 'sdk-1.0/client/stdio.js';
import * as types1_0 from 'sdk-1.0/types.js';
import { Client as Client1_10 } from 'sdk-1.10/client/index.js';
import { StdioClientTransport as Stdio1_10 } from 'sdk-1.10/client/stdio.js';
import { StreamableHTTPClientTransport as Http1_10 } from 'sdk-1.10/client/streamableHttp.js';
import * as types1_10 from 'sdk-1.10/types.js';
import { describe, expect, test } from 'vitest';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY, stdioCommand } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { Inbox } from '@mcp-mount/test-support/inbox';
import { CLIENT_INFO, textOf } from '@mcp-mount/test-support/messages';
import { BLOCKS, createServer } from './first-revision-server.js';

const SERVER = new URL('first-revision-server.ts', import.meta.url);
const FIRST = '2024-11-05';
const NO_AUDIO = { type: 'text', text: expect.stringContaining('Audio (audio/wav) was left out') };
const AS_TEXT = BLOCKS.with(2, NO_AUDIO).with(4, { type: 'text', text: 'Emma: books://2' });

const TARGETS = [
  ['1.0.4 on stdio', Client1_0, types1_0, () => new Stdio1_0(stdioCommand(SERVER))],
  ['1.10.2 on stdio', Client1_10, types1_10, () => new Stdio1_10(stdioCommand(SERVER))],
  [
    '1.10.2 on HTTP',
    Client1_10,
    types1_10,
    async () => new Http1_10(new URL((await FASTIFY.start({ server: createServer() })).url)),
  ],
];

describe.each(TARGETS)('@modelcontextprotocol/sdk %s', (_name, Client, types, openTransport) => {
  let client;
  const errors = [];
  beforeSuite(async () => {
    const transport = await openTransport();
    client = new Client(CLIENT_INFO, { capabilities: { sampling: {} } });
    client.onerror = (error) => errors.push(error);
    whenFinished(() => client.close());
    await client.connect(transport);
  });

  test('lists and reads', async () => {
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('blocks');
    expect((await client.readResource({ uri: 'books://1' })).contents[0].text).toBe('Dune');
    expect(textOf(await client.callTool({ name: 'version' }))).toBe(FIRST);
  });

  test('gets audio and resource links as text', async () => {
    expect((await client.callTool({ name: 'blocks' })).content).toEqual(AS_TEXT);
    const { messages } = await client.getPrompt({ name: 'blocks' });
    expect(messages.map(({ content }) => content)).toEqual(AS_TEXT);
  });

  test('gets progress, and a sampling request without audio', async () => {
    const [progress, asked] = [[], []];
    client.setRequestHandler(types.CreateMessageRequestSchema, ({ params }) => {
      asked.push(...params.messages.map(({ content }) => content));
      return { role: 'assistant', model: 'small', content: { type: 'text', text: 'A song.' } };
    });
    const onprogress = (each) => progress.push(each.progress);
    expect(textOf(await client.callTool({ name: 'sample' }, undefined, { onprogress }))).toBe('A song.');
    expect([progress, asked, errors]).toEqual([[1], [NO_AUDIO], []]);
  });

  test('hears of changes', async () => {
    const inbox = new Inbox();
    client.setNotificationHandler(types.ResourceUpdatedNotificationSchema, (notice) => inbox.push(notice));
    await client.subscribeResource({ uri: 'books://1' });
    await client.callTool({ name: 'announce' });
    expect((await inbox.take()).params).toEqual({ uri: 'books://1' });
  });
});

test('the test client speaks 2024-11-05', async () => {
  const client = await createTestClient(createServer(), { protocolVersion: FIRST });
  expect((await client.callTool('blocks')).content).toEqual(AS_TEXT);
  await client.close();
});

test('the GET that begins the HTTP+SSE transport gets 405', async () => {
  const { url } = await FASTIFY.start({ server: new McpServer({ name: 'Shop' }) });
  const headers = { accept: 'text/event-stream' };
  expect((await fetchHttp(url, { method: 'GET', headers })).status).toBe(405);
});
