import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { MODERN } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { createServer } from './server.js';
import { problemsOf, runSuite } from '@mcp-mount/test-support/conformance-suite';
import { TASK_SCENARIOS } from './tasks-scenarios.js';

describe.skipIf(!programPath('redis-server'))('the official suite with tasks on Redis', () => {
  test('passes every tasks scenario', async () => {
    const { url } = await startRedis();
    const server = createServer({ backend: redisBackend({ url }), tasks: redisTasks({ url }) });
    const run = await runSuite((await FASTIFY.start({ server })).url, ['--requirements', MODERN]);

    const ran = Object.keys(run.scenarios).filter((name) => name.startsWith('tasks-'));
    expect(ran.sort()).toEqual([...TASK_SCENARIOS, 'tasks-status-notifications'].sort());
    expect(problemsOf(run, TASK_SCENARIOS)).toEqual([]);
    expect(run.exitCode, run.output).toBe(0);
  }, 180_000);
});
