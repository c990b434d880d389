import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';

const PROGRAM = `
  import { createRequire } from 'node:module';
  import { McpServer } from 'mcp-mount';
  import { serveStdio } from 'mcp-mount/stdio';

  const require = createRequire(import.meta.url);
  const mcp = new McpServer({ name: 'Shop' });
  mcp.tool('loaded', {}, () => 'API loaded: ' + (require.resolve('@opentelemetry/api') in require.cache));
  mcp.tool('load', {}, async () => void (await import('@opentelemetry/api')));
  await serveStdio(mcp);
`;

test('a process without an SDK serves calls without loading OpenTelemetry', async () => {
  const program = startProgram(process.execPath, ['--input-type=module', '-e', PROGRAM], {
    cwd: import.meta.dirname,
  });
  const client = new StdioWireClient({ ...program, lines: createInterface({ input: program.child.stdout }) });
  expect(textOf(await client.call('loaded'))).toBe('API loaded: false');
  await client.call('load');
  expect(textOf(await client.call('loaded'))).toBe('API loaded: true');
});
