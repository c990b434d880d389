import { describe, expect, test } from 'vitest';
import { BLOCKS } from '../servers/results.js';
import { targetsOf } from '@mcp-mount/test-support/hosts';
import { textOf } from '@mcp-mount/test-support/messages';
import { describeTargets } from '@mcp-mount/test-support/shared-client';

const SERVER = new URL('../servers/results.ts', import.meta.url);
const OLDEST = '2025-03-26';

const request = (id, method, params) => ({ jsonrpc: '2.0', id, method, params });
const INITIALIZED = { jsonrpc: '2.0', method: 'notifications/initialized' };

describe('a session of an older revision', () => {
  function defineTests({ era, isHttp }) {
    test('gets resource links as text if it knows none', async ({ client }) => {
      const blocks = era === OLDEST ? BLOCKS.with(-1, { type: 'text', text: 'Emma: books://2' }) : BLOCKS;
      expect(await client.call('blocks')).toEqual({ content: blocks });
      const { messages } = await client.result('prompts/get', { name: 'messages' });
      expect(messages.slice(1).map(({ content }) => content)).toEqual(blocks);
    });

    test('hears of changes', async ({ client }) => {
      const { inbox } = await client.listen({ resourceSubscriptions: ['results://text'] });
      await client.call('announce');
      expect(await inbox.take('notifications/resources/updated')).toEqual({
        jsonrpc: '2.0',
        method: 'notifications/resources/updated',
        params: { uri: 'results://text' },
      });
    });

    if (era !== OLDEST) return;

    test('gets one reply for each request of a batch', async ({ client }) => {
      const { body } = await client.sendRaw([
        request('a', 'tools/call', { name: 'promised' }),
        INITIALIZED,
        request('b', 'ping'),
        request('c', 'unheard/of'),
        request('d', 'initialize', { protocolVersion: OLDEST }),
        7,
      ]);
      const outcomes = body.map(({ id, result, error }) => [id, error?.code ?? result]);
      expect(outcomes).toHaveLength(5);
      expect(outcomes).toEqual(
        expect.arrayContaining([
          ['a', { content: [{ type: 'text', text: 'Dune' }] }],
          ['b', {}],
          ['c', -32601],
          ['d', -32600],
          [undefined, -32600],
        ]),
      );
    });

    test.for([0, 101])('is refused a batch of %i', async (length, { client }) => {
      const { body } = await client.sendRaw(Array.from({ length }, (_, id) => request(id, 'ping')));
      expect(body.error).toEqual({ code: -32600, message: expect.stringContaining('1 to 100') });
    });

    if (!isHttp) return;

    test('gets 202 for a batch of notifications', async ({ client }) => {
      expect(await client.sendRaw([INITIALIZED, INITIALIZED])).toMatchObject({ status: 202, text: '' });
    });

    test('need not send the version header, which it does not know', async ({ client }) => {
      const headers = { 'mcp-protocol-version': undefined };
      expect(textOf(await client.call('text', {}, { headers }))).toBe('Dune');
    });
  }
  describeTargets(SERVER, defineTests, { targets: ['2025-06-18', OLDEST].flatMap(targetsOf) });
});
