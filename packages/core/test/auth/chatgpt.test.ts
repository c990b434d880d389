import { InsufficientScopeError } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { as, createServer, guarded, METADATA_URL, outcomeOf, SETUPS } from '@mcp-mount/test-support/callers';
import { MODERN } from '@mcp-mount/test-support/messages';

const CHATGPT = { 'user-agent': 'openai-mcp/1.0.0' };
const READER = as({ subject: 'ada', scopes: ['read'] });
const NO_AUTH = { type: 'noauth' };
const oauth2 = (...scopes) => ({ type: 'oauth2', scopes });

function createShop(options) {
  const mcp = createServer(options);
  mcp.tool('order', { scopes: ['write'], _meta: { shelf: 1 } }, () => 'Ordered.');
  mcp.tool('refund', {}, async (_args, ctx) => {
    await ctx.reportProgress(1);
    throw new InsufficientScopeError(['write']);
  });
  mcp.prompt('draft', { scopes: ['write'] }, () => 'A draft.');
  return mcp;
}

describe.each(SETUPS)('$name', ({ host, era }) => {
  async function connect(server, mount, headers) {
    return (await host.start({ server, ...mount })).connect({ era, headers });
  }

  test("a tool's securitySchemes are those of the mount that lists it", async () => {
    const server = createShop();
    async function schemesAt(mount) {
      const { tools } = await (await connect(server, mount, READER)).result('tools/list');
      for (const { securitySchemes, _meta } of tools) expect(_meta?.securitySchemes).toEqual(securitySchemes);
      expect(tools[1]._meta.shelf).toBe(1);
      return tools.slice(0, 2).map(({ securitySchemes }) => securitySchemes);
    }
    expect(await schemesAt(guarded())).toEqual([[oauth2()], [oauth2('write')]]);
    expect(await schemesAt(guarded({ allowAnonymous: true }))).toEqual([
      [NO_AUTH, oauth2()],
      [oauth2('write')],
    ]);
    expect(await schemesAt(guarded({ requiredScopes: ['read'] }))).toEqual([
      [oauth2('read')],
      [oauth2('read', 'write')],
    ]);
    for (const withoutOAuth of [{}, { auth: { verify: guarded().auth.verify } }])
      expect(await schemesAt(withoutOAuth)).toEqual([undefined, undefined]);
  });

  test.each([
    [
      'a caller without the scope',
      READER,
      403,
      era === MODERN ? 'write' : 'read write',
      'This tool needs more access.',
    ],
    ['an anonymous caller', {}, 401, 'write', 'Sign in to use this tool.'],
  ])('%s gets the challenge in a result only from ChatGPT', async (_name, headers, status, scope, text) => {
    const outcomes = [];
    const server = createShop({ onCall: ({ outcome }) => outcomes.push(outcome) });
    const client = await connect(server, guarded({ allowAnonymous: true }), headers);
    const challenge = `Bearer error="insufficient_scope", scope="${scope}", resource_metadata="${METADATA_URL}", error_description="${text}"`;

    for (const params of [{ name: 'order' }, { name: 'refund', _meta: { progressToken: 1 } }]) {
      expect(await outcomeOf(client, 'tools/call', params, CHATGPT)).toMatchObject({
        status: 200,
        result: { isError: true, _meta: { 'mcp/www_authenticate': [challenge] } },
      });
    }
    expect(
      (await outcomeOf(client, 'tools/call', { name: 'order' }, { 'user-agent': 'Claude-User' })).status,
    ).toBe(status);
    expect((await outcomeOf(client, 'prompts/get', { name: 'draft' }, CHATGPT)).status).toBe(status);
    expect(outcomes).toEqual(['denied', 'denied', 'denied']);
  });

  test('a scope that is found missing after a question gives the result too', async () => {
    const server = createServer();
    server.tool('refund', { confirm: () => 'Refund?' }, () => {
      throw new InsufficientScopeError(['write']);
    });
    const client = await connect(server, guarded(), { ...READER, ...CHATGPT });
    const sent = client.send('tools/call', { name: 'refund' });
    const accept = { action: 'accept', content: {} };
    let result;
    if (era === MODERN) {
      const { requestState, inputRequests } = (await sent.reply()).result;
      const inputResponses = { [Object.keys(inputRequests)[0]]: accept };
      result = await client.result('tools/call', { name: 'refund', requestState, inputResponses });
    } else {
      await client.post({
        jsonrpc: '2.0',
        id: (await sent.inbox.take('elicitation/create')).id,
        result: accept,
      });
      ({ result } = await sent.reply());
    }
    expect(result._meta['mcp/www_authenticate']).toEqual([expect.stringContaining('write')]);
  });

  test('a bad token gets 401 from ChatGPT too', async () => {
    const client = await connect(createShop(), guarded(), READER);
    const headers = { ...CHATGPT, authorization: 'Bearer old' };
    expect((await outcomeOf(client, 'tools/call', { name: 'order' }, headers)).status).toBe(401);
  });
});
