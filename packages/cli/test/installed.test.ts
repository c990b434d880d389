import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { callTool, CHECKOUT, COMMAND, Project, serverSource } from '@mcp-mount/test-support/cli-project';

// A ToolError keeps its message only if the file and the command share one copy of the package.
const SOURCE = serverSource({ go: "() => { throw new ToolError('Sold out.'); }" });
const PLAIN_COMMONJS = `const { McpServer, ToolError } = require('mcp-mount');
  module.exports = new McpServer({ name: 'Shop' }).tool('go', {}, () => { throw new ToolError('Sold out.'); });`;

let tarball;
beforeAll(() => {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-mount-pack-'));
  const args = ['pack', '--silent', '--ignore-scripts', '--pack-destination', folder];
  execFileSync('npm', args, { cwd: CHECKOUT });
  tarball = join(folder, readdirSync(folder)[0]);
});
afterAll(() => rmSync(dirname(tarball), { recursive: true }));

/** The packed package with its own dependencies and nothing else: no Fastify, Express or Inspector. */
function install(files, type) {
  const project = new Project(files, { type, packages: Object.keys(manifest.dependencies) });
  const folder = dirname(project.prepare('node_modules/mcp-mount/package.json'));
  execFileSync('tar', ['-xzf', tarball, '-C', folder, '--strip-components=1']);
  project.command = join(folder, JSON.parse(readFileSync(join(folder, 'package.json'))).bin['mcp-mount']);
  return project;
}

test.each([
  ['dev', 'module', 'server.ts', SOURCE],
  ['dev', 'commonjs', 'server.ts', SOURCE],
  ['run', 'module', 'server.cts', SOURCE],
  ['run', 'commonjs', 'server.mts', `${SOURCE} await 1;`],
  ['run', 'commonjs', 'server.js', PLAIN_COMMONJS],
])('%s serves a %s project its %s', async (command, type, file, source) => {
  const flags = command === 'dev' ? ['--no-inspector'] : [];
  const program = install({ [file]: source }, type).start([command, file, '--port', '0', ...flags]);
  const url = await program.serving();
  expect(program.output).toBe(`Serving ${file} at ${url}\n`);
  expect(await callTool(url)).toBe('Sold out.');
});

test("a command from elsewhere hands over to the project's own", async () => {
  const project = Object.assign(install({ 'server.ts': SOURCE }, 'module'), { command: COMMAND });
  expect(await callTool(await project.dev().serving())).toBe('Sold out.');
});

test('the test client works from the package', () => {
  const script = `import { createTestClient } from 'mcp-mount/testing';
    import server from './server.cjs';
    const client = await createTestClient(server);
    console.log((await client.callTool('go')).content[0].text);
    await client.close();`;
  const { folder } = install({ 'server.cjs': PLAIN_COMMONJS, 'try.js': script }, 'module');
  expect(execFileSync(process.execPath, ['try.js'], { cwd: folder, encoding: 'utf8' })).toBe('Sold out.\n');
});
