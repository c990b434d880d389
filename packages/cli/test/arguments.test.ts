import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { Project, serverSource } from '@mcp-mount/test-support/cli-project';

test.each(['--help', '-h', 'dev --help'])('%s prints the usage', async (line) => {
  const stdout = expect.stringContaining('mcp-mount dev <file> [--port N] [--no-inspector]');
  expect(await new Project().finish(line.split(' '))).toEqual({ code: 0, stdout, stderr: '' });
});

test('--version prints the version', async () => {
  expect(await new Project().finish(['--version'])).toEqual({
    code: 0,
    stdout: `${manifest.version}\n`,
    stderr: '',
  });
});

test.each([
  ['', 'Give a command: dev, run or check.'],
  ['serve a.ts', 'Unknown command "serve". Use dev, run or check.'],
  ['dev', "Name the server's file: mcp-mount dev server.ts"],
  ['run a.ts b.ts', 'Unexpected argument "b.ts". Name one file.'],
  ['dev a.ts --prot 1', "Unknown option '--prot'."],
  ['dev a.ts --port', "Option '-p, --port <value>' argument missing."],
  ['dev a.ts --port 0x50', '--port takes a number from 0 to 65535, not "0x50".'],
  ['run a.ts --port=65536', '--port takes a number from 0 to 65535, not "65536".'],
  ['run a.ts --no-inspector', '--no-inspector is an option of dev.'],
  ['run a.ts --json', '--json is an option of check.'],
  ['check http://127.0.0.1/mcp -p 1', '--port is an option of dev and run.'],
  [
    'check localhost:3000/mcp',
    "Give the endpoint's whole URL, and only that: mcp-mount check https://app.example/mcp",
  ],
  ['check http://ada:pw@127.0.0.1/mcp', 'Leave credentials out of the URL, and give --token.'],
  ['check http://127.0.0.1/mcp --update', 'Name the lock file: --lock mcp.lock.json'],
  [
    'check http://127.0.0.1/mcp --token=',
    '--token is empty, or has a space or a character beyond ASCII. Give the token alone, without "Bearer".',
  ],
])('"%s" is a misuse', async (line, message) => {
  const { code, stdout, stderr } = await new Project().finish(line.split(' ').filter(Boolean));
  expect([code, stdout, stderr.split('\n\nUsage:')[0]]).toEqual([2, '', `mcp-mount: ${message}`]);
});

describe.each(['dev', 'run'])('%s', (command) => {
  const files = {
    'server.ts': serverSource(),
    'named.ts': `import { McpServer } from 'mcp-mount';
      export const shop = new McpServer({ name: 'Shop' });
      setInterval(() => {}, 1000);`,
    'other.ts': 'export default new (class McpServer {})();',
  };

  test.each([
    ['missing.ts', /^mcp-mount: File not found: missing\.ts\. Check the path, from .*\n$/],
    ['.', /^mcp-mount: \. is a folder\. .*\n$/],
    ['named.ts', /^mcp-mount: named\.ts does not export an McpServer .* export default shop;\n$/],
    ['other.ts', /^mcp-mount: other\.ts does not export an McpServer .* another copy of mcp-mount .*\n$/],
  ])('fails for the file %s', async (file, message) => {
    const ended = await new Project(files).finish([command, file, '--port', '0']);
    expect(ended).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  });

  test('fails for a port in use', async () => {
    const holder = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void holder.close());
    await once(holder, 'listening');
    const port = String(holder.address().port);
    expect(await new Project(files).finish([command, 'server.ts', '--port', port])).toEqual({
      code: 1,
      stdout: '',
      stderr: `mcp-mount: Port ${port} is already in use. Choose another with --port, or a free one with --port 0.\n`,
    });
  });
});
