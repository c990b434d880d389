import { join } from 'node:path';
import { build } from 'rolldown';
import { expect, test } from 'vitest';
import { startProgram, tempFolder } from '@mcp-mount/test-support/programs';
import { call, refresh, signIn } from '@mcp-mount/test-support/login/flow';

test('a minified bundle signs a client in, and names its errors', async () => {
  const file = join(tempFolder('minified'), 'shop.cjs');
  const input = join(import.meta.dirname, 'support/bundled-shop.js');
  const output = { file, format: 'cjs', minify: true, codeSplitting: false };
  await build({ input, platform: 'node', output, logLevel: 'silent' });
  const [, port] = await startProgram(process.execPath, [file]).waitFor(/Port (\d+)\n/);

  const shop = { url: `http://127.0.0.1:${port}/mcp`, resource: 'http://127.0.0.1/mcp' };
  const tokens = await refresh(shop, await signIn(shop));
  expect((await call(shop, tokens)).caller.subject).toBe('ada');
  expect((await refresh(shop, { ...tokens, refresh_token: 'other' })).error).toBe('invalid_grant');
});
