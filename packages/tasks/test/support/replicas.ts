import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { startProgram, tempFolder } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { startReplica } from './replica.js';

const MAIN = fileURLToPath(new URL('replica-main.js', import.meta.url));

/** A database, a way to start replicas on it, and the diary of what their handlers did. */
export async function startDeployment(taskOptions, startDatabase = startRedis) {
  const database = await startDatabase();
  const diary = join(tempFolder('tasks'), 'diary');
  writeFileSync(diary, '');
  const shared = { diary, tasks: { url: database.url, ...taskOptions } };
  const launch = (name, settings) =>
    startProgram(process.execPath, [MAIN, JSON.stringify({ name, ...shared, ...settings })]);
  const clientOf = (url) => withTaskMethods(new HttpWireClient(url, { capabilities: WITH_TASKS }));
  return {
    database,
    launch,
    /** A replica in a process of its own. */
    async start(name, settings) {
      const program = launch(name, settings);
      const [url] = await program.waitFor(/http:\S+\/mcp/);
      return { ...program, client: clientOf(url) };
    },
    /** A replica in this process, for one that is not to be killed. */
    async mount(name, settings) {
      const { app, url } = await startReplica({ name, ...shared, ...settings });
      whenFinished(() => app.close());
      return { client: clientOf(url) };
    },
    entries: () =>
      readFileSync(diary, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
}
