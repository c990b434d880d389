import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { startProgram } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';

const MAIN = fileURLToPath(new URL('replica-main.js', import.meta.url));

/** A database, a way to start replica processes on it, and the diary of what their handlers did. */
export async function startDeployment(taskOptions, startDatabase = startRedis) {
  const database = await startDatabase();
  const folder = mkdtempSync(join(tmpdir(), 'mcp-mount-tasks-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const diary = join(folder, 'diary');
  writeFileSync(diary, '');

  function launch(name, settings) {
    const argument = JSON.stringify({
      name,
      diary,
      tasks: { url: database.url, ...taskOptions },
      ...settings,
    });
    return startProgram(process.execPath, [MAIN, argument]);
  }
  return {
    database,
    launch,
    async start(name, settings) {
      const program = launch(name, settings);
      const [url] = await program.waitFor(/http:\S+\/mcp/);
      return { ...program, client: withTaskMethods(new HttpWireClient(url, { capabilities: WITH_TASKS })) };
    },
    entries: () =>
      readFileSync(diary, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
}
