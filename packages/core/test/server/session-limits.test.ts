import { createDecipheriv } from 'node:crypto';
import fc from 'fast-check';
import { McpServer } from 'mcp-mount';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CONNECT, memoryBackend } from '@mcp-mount/core';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { EDITOR, initialize, reportClient, UI } from '@mcp-mount/test-support/client-report';

const SECRETS = ['a-secret-of-more-than-thirty-two-characters'];
const DAY_MS = 24 * 60 * 60 * 1000;

function start(options) {
  const server = reportClient(new McpServer({ name: 'Shop', secrets: SECRETS, ...options }));
  return FASTIFY.start({ server, auth: { identify: () => ({ subject: 'ada' }) } });
}

const seenBy = async (client, { url }) => JSON.parse(textOf(await Object.assign(client, { url }).call('me')));

describe('a session id', () => {
  // The second server shares only the secret, so it knows only what the id holds.
  let site, stranger;
  beforeSuite(async () => ([site, stranger] = [await start(), await start()]));

  test("keeps an editor's extensions and their settings", async () => {
    const client = await initialize(site, EDITOR);
    expect(client.sessionId.length).toBeLessThan(512);
    expect(await seenBy(client, stranger)).toMatchObject({
      clientInfo: { name: EDITOR.clientInfo.name },
      capabilities: { elicitation: { form: {}, url: {} }, roots: { listChanged: true }, extensions: UI },
    });
  });

  test('holds all that fits in 511 bytes, and then only what the server uses', async () => {
    const withNote = (length) =>
      initialize(site, { capabilities: { roots: {}, experimental: { note: 'x'.repeat(length) } } });
    const fitting = await withNote(0);
    const room =
      Math.floor(((511 - 3) * 3) / 4) - Buffer.from(fitting.sessionId.slice(3), 'base64url').length;
    const [full, over] = [await withNote(room), await withNote(room + 1)];
    expect(full.sessionId).toHaveLength(511);
    expect((await seenBy(full, stranger)).capabilities.experimental.note).toHaveLength(room);
    expect((await seenBy(over, stranger)).capabilities).toEqual({ roots: {} });
  });

  test('leaves extensions of up to 8 KiB to the backend, and keeps those that fit', async () => {
    const ofSize = (bytes) => {
      const length = bytes - JSON.stringify({ 'com.example/large': { text: '' }, ...UI }).length;
      return { 'com.example/large': { text: 'x'.repeat(length) }, ...UI };
    };
    const [stored, over] = await Promise.all(
      [8192, 8193].map((bytes) => initialize(site, { capabilities: { extensions: ofSize(bytes) } })),
    );
    expect((await seenBy(stored, site)).capabilities.extensions).toEqual(ofSize(8192));
    expect((await seenBy(stored, stranger)).capabilities.extensions).toEqual(UI);
    expect((await seenBy(over, site)).capabilities.extensions).toEqual(UI);
  });

  test('is under 512 bytes and loses no extension, whatever the client declares', async () => {
    const text = fc.string({ unit: 'grapheme', maxLength: 60, size: 'max' });
    const extensions = fc.dictionary(
      text.map((name) => `com.example/${name}`),
      fc.record({ text }),
      { maxKeys: 6 },
    );
    const clientInfo = fc.record({ name: text, version: text, title: text });
    const property = fc.asyncProperty(extensions, clientInfo, async (declared, info) => {
      const capabilities = { ...EDITOR.capabilities, extensions: declared };
      const client = await initialize(site, { capabilities, clientInfo: info });
      expect(client.sessionId.length).toBeLessThan(512);
      expect((await seenBy(client, site)).capabilities.extensions ?? {}).toEqual(declared);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

test.each([
  [{}, 30 * DAY_MS],
  [{ sessionTtlMs: 5000 }, 5000],
])('with %j a session lasts %i ms', async (options, lifeMs) => {
  const site = await start(options);
  onTestFinished(() => vi.useRealTimers());
  const startedAt = Date.now();
  vi.setSystemTime(startedAt);
  const client = await site.connect({ era: LEGACY });
  const status = async () => (await client.send('ping').response).statusCode;
  vi.setSystemTime(startedAt + lifeMs - 1);
  expect(await status()).toBe(200);
  vi.setSystemTime(startedAt + lifeMs);
  expect(await status()).toBe(404);
});

test('a session that only calls tools is not stored', async () => {
  let update;
  async function connect(user) {
    const connection = await memoryBackend()[CONNECT](user);
    update = vi.spyOn(connection, 'update');
    return connection;
  }
  const client = await initialize(await start({ backend: { [CONNECT]: connect } }), EDITOR);
  await client.call('me');
  const countWrites = () => update.mock.calls.filter(([key]) => key !== 'replicas').length;
  expect(countWrites()).toBe(0);
  await client.result('logging/setLevel', { level: 'error' });
  expect(countWrites()).toBe(1);
});

test('a process keeps 2,000 sessions decoded, and an older one comes back with its state', async () => {
  const site = await start();
  const oldest = await initialize(site, { capabilities: {} });
  await oldest.result('logging/setLevel', { level: 'error' });
  const post = (message, headers) =>
    site.app.inject({ method: 'POST', url: '/mcp', headers, payload: { jsonrpc: '2.0', id: 1, ...message } });
  async function useNewSession() {
    const params = { protocolVersion: LEGACY, capabilities: {} };
    const { headers } = await post({ method: 'initialize', params });
    await post({ method: 'ping' }, { 'mcp-session-id': headers['mcp-session-id'] });
  }
  const cipher = createDecipheriv('aes-256-gcm', Buffer.alloc(32), Buffer.alloc(12));
  const decryptions = vi.spyOn(Object.getPrototypeOf(cipher), 'setAuthTag');
  onTestFinished(() => decryptions.mockRestore());
  async function decryptionsForOldest() {
    decryptions.mockClear();
    const call = oldest.send('tools/call', { name: 'me' });
    await call.reply();
    expect(call.inbox.messages).toHaveLength(1);
    return decryptions.mock.calls.length;
  }

  for (let count = 1; count < 2000; count++) await useNewSession();
  expect(await decryptionsForOldest()).toBe(0);
  await useNewSession();
  expect(await decryptionsForOldest()).toBe(1);
}, 60_000);
