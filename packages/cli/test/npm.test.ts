import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startProgram } from '@mcp-mount/test-support/programs';
import { COMMAND, LOUD_LIFESPAN, Project, serverSource } from '@mcp-mount/test-support/cli-project';

test.each([
  ['npx', ['--no', '--', 'mcp-mount', 'dev', 'server.ts', '--port', '0', '--no-inspector']],
  ['npm', ['start']],
])('a SIGTERM to %s alone stops the command', async (npm, args) => {
  const project = new Project({
    'package.json': JSON.stringify({ scripts: { start: 'true && mcp-mount run server.ts --port 0 2>&1' } }),
    'server.ts': serverSource({ options: LOUD_LIFESPAN }),
  });
  symlinkSync(COMMAND, project.prepare('node_modules/.bin/mcp-mount'));
  const env = { ...process.env, npm_config_local_prefix: undefined, npm_config_update_notifier: 'false' };
  const program = startProgram(npm, args, { cwd: project.folder, env, detached: true });
  await program.waitFor(/Serving/);

  program.child.kill('SIGTERM');
  // The command shares npm's output, which closes only when both have ended.
  await program.exited;
  expect(program.output).toMatch(/lifespan ended/);
});
