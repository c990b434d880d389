import { describe, expect, test } from 'vitest';
import { ICONS } from '../servers/library.js';
import { targetsOf } from '@mcp-mount/test-support/hosts';
import { CLIENT_INFO, LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { describeTargets } from '@mcp-mount/test-support/shared-client';

const IDENTITY = { name: 'Library', version: '1.2.3', title: 'The Library', icons: ICONS };
const INSTRUCTIONS = 'Search first.';
const SUPPORTED = [MODERN, LEGACY, '2025-06-18', '2025-03-26'];
const CAPABILITIES = expect.objectContaining({
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
});

function describeEra(era, defineTests) {
  describeTargets(new URL('../servers/library.ts', import.meta.url), defineTests, {
    targets: targetsOf(era),
    serverOptions: { ...IDENTITY, instructions: INSTRUCTIONS, cache: { ttlMs: 5, scope: 'public' } },
  });
}

describe('without a handshake', () => {
  describeEra(MODERN, () => {
    test('server/discover describes the server', async ({ client }) => {
      expect(await client.result('server/discover')).toEqual({
        resultType: 'complete',
        supportedVersions: SUPPORTED,
        capabilities: CAPABILITIES,
        instructions: INSTRUCTIONS,
        ttlMs: 5,
        cacheScope: 'public',
        _meta: { 'io.modelcontextprotocol/serverInfo': IDENTITY },
      });
    });

    test('a client need not name itself', async ({ client }) => {
      const _meta = { 'io.modelcontextprotocol/clientInfo': undefined };
      expect((await client.result('tools/list', { _meta })).tools).toHaveLength(2);
    });

    test.for(['2099-01-01', LEGACY])(
      'the version %s is refused, with those to use',
      async (requested, { client }) => {
        const params = { _meta: { 'io.modelcontextprotocol/protocolVersion': requested } };
        const sent = client.send('tools/list', params, { headers: { 'mcp-protocol-version': requested } });
        expect((await sent.reply()).error).toMatchObject({
          code: -32022,
          data: { requested, supported: SUPPORTED },
        });
        if (sent.response) expect((await sent.response).statusCode).toBe(400);
      },
    );
  });
});

describe('with a handshake', () => {
  describeEra(LEGACY, ({ isHttp }) => {
    test.for([
      ['2025-03-26', '2025-03-26'],
      ['2025-06-18', '2025-06-18'],
      [LEGACY, LEGACY],
      ['2024-11-05', '2024-11-05'],
      ['2024-10-07', LEGACY],
      [MODERN, LEGACY],
      ['2099-01-01', LEGACY],
    ])('initialize for %s agrees on %s', async ([wanted, agreed], { client }) => {
      const params = { protocolVersion: wanted, capabilities: {}, clientInfo: CLIENT_INFO };
      const headers = { 'mcp-session-id': undefined, 'mcp-protocol-version': wanted };
      expect(await client.result('initialize', params, { headers })).toEqual({
        protocolVersion: agreed,
        capabilities: CAPABILITIES,
        serverInfo: IDENTITY,
        instructions: INSTRUCTIONS,
      });
      expect(await client.result('ping')).toEqual({});
      if (isHttp) expect(client.sessionId).toMatch(/^[!-~]{32,512}$/);
    });
  });
});
