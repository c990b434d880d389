import { expect, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { createServer } from './server.js';
import { runSuite } from '@mcp-mount/test-support/conformance-suite';

// These scenarios also exit with 0 when they skip every check, so the test counts those that passed.
test.each([
  ['sep-2640-skills-enumeration', 32],
  ['sep-2640-skills-manifest', 6],
  ['sep-2640-skills-directory', 7],
])('the official suite passes %s, with all of its %i checks', async (scenario, passed) => {
  const { url } = await FASTIFY.start({ server: createServer() });
  const run = await runSuite(url, ['--scenario', scenario]);
  expect(run.scenarios[scenario], run.output).toMatchObject({ passed, problems: [] });
  expect(run.exitCode).toBe(0);
});
