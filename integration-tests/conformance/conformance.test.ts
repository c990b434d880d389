import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';
import { problemsOf, requiredScenarios, runSuite } from '@mcp-mount/test-support/conformance-suite';
import { TASK_SCENARIOS } from './tasks-scenarios.js';

const SERVE = fileURLToPath(new URL('serve.ts', import.meta.url));

const REVISIONS = [
  {
    revision: MODERN,
    count: 37,
    unscored: [
      'json-schema-2020-12',
      'http-header-validation',
      'http-custom-header-server-validation',
      ...TASK_SCENARIOS,
    ],
  },
  { revision: LEGACY, count: 30, unscored: ['json-schema-2020-12', 'server-session-lifecycle'] },
];

describe('the official suite', () => {
  test.each(REVISIONS)(
    'passes the $count required scenarios of $revision without a warning, and $unscored',
    async ({ revision, count, unscored }) => {
      const fixture = startProgram(process.execPath, ['--import', 'tsx', SERVE, 'fastify', '0']);
      const [url] = await fixture.waitFor(/http:\S+\/mcp/);
      const run = await runSuite(url, ['--requirements', revision]);

      const required = requiredScenarios(revision);
      expect(required).toHaveLength(count);
      expect(problemsOf(run, [...required, ...unscored])).toEqual([]);
      expect(run.exitCode, run.output).toBe(0);
    },
    180_000,
  );

  test('passes the priming, retry and resume checks of server-sse-polling', async () => {
    const env = { ...process.env, MAX_STREAM_MS: '500' };
    const fixture = startProgram(process.execPath, ['--import', 'tsx', SERVE, 'fastify', '0'], { env });
    const [url] = await fixture.waitFor(/http:\S+\/mcp/);
    const run = await runSuite(url, ['--scenario', 'server-sse-polling']);
    expect(run.scenarios['server-sse-polling'], run.output).toMatchObject({
      succeeded: ['server-sse-priming-event', 'server-sse-retry-field', 'server-sse-disconnect-resume'],
      problems: [],
    });
  });
});
