import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { TARGETS } from '@mcp-mount/test-support/hosts';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';

const SERVER = new URL('server.ts', import.meta.url);

describe.each(TARGETS)('sendLogMessage on $name', ({ connect, era }) => {
  let client;
  beforeSuite(async () => (client = await connect(SERVER)));

  /** The handler also logs at a level that does not exist, and data that is not JSON. */
  async function messagesAt(level) {
    if (level && era !== MODERN) await client.result('logging/setLevel', { level });
    const _meta = era === MODERN ? { 'io.modelcontextprotocol/logLevel': level } : {};
    const call = client.send('tools/call', { name: 'logs', _meta });
    expect(textOf((await call.reply()).result)).toBe('logged');
    return call.inbox.messages
      .filter(({ method }) => method === 'notifications/message')
      .map(({ params }) => params);
  }

  test.each([
    [undefined, era === MODERN ? [] : ['debug', 'warning', 'emergency']],
    ['debug', ['debug', 'warning', 'emergency']],
    ['warning', ['warning', 'emergency']],
    ['alert', ['emergency']],
  ])('at level %s sends %j', async (wanted, levels) => {
    expect(await messagesAt(wanted)).toEqual(levels.map((level) => ({ level, data: { level } })));
  });
});
