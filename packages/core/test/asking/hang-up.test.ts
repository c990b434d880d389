import { expect, test } from 'vitest';
import { startStdio } from '@mcp-mount/test-support/hosts';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';
import { answering } from './user.js';

const SAMPLE = { role: 'assistant', model: 'm', content: { type: 'text', text: 'A haiku' } };

test('a retry that is cancelled while its sample is being checked cancels the call', async () => {
  const program = startStdio(new URL('server.ts', import.meta.url), { serverOptions: { replay: false } });
  const client = new StdioWireClient(program);
  const retry = { name: 'sample', ...answering(await client.call('sample'), () => SAMPLE) };
  // In one write, the cancellation is read before the check has finished.
  program.child.stdin.cork();
  void client.send('tools/call', retry).cancel();
  program.child.stdin.uncork();
  await client.result('tools/list');
  await expect(client.result('tools/call', retry)).rejects.toThrow('its call was cancelled');
});
