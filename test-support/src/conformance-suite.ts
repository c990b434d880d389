import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort, startProgram } from './programs.js';

const { resolve } = createRequire(import.meta.url);
const SUITE = resolve('@modelcontextprotocol/conformance/dist/index.js');
const HOOK = new URL('glob-sync-hook.js', import.meta.url).href;

/** The names of the server scenarios that a revision requires, by the suite's own list. */
export function requiredScenarios(revision) {
  const yaml = readFileSync(
    resolve(`@modelcontextprotocol/conformance/requirements/${revision}.yaml`),
    'utf8',
  );
  const [, list] = /^server:\n([^]*?)^client:/m.exec(yaml);
  return [...list.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);
}

/**
 * Runs the pinned official suite, with `args` such as `['--requirements', '2026-07-28']` or
 * `['--scenario', 'ping']`. Gives its exit code, and by the name of each scenario that ran, how many
 * checks `passed`, the ids that `succeeded`, and its `problems`: the failures and the warnings.
 */
export function runSuite(url, args) {
  return run(['server', '--url', url, ...args]);
}

/** The same for an authorization server that knows the client. `signIn(url)` plays the user. */
export async function runAuthorizationSuite(issuer, clientId, signIn) {
  const args = [
    'authorization',
    '--url',
    issuer,
    '--client-id',
    clientId,
    '--port',
    String(await freePort()),
  ];
  return run(args, async (program) => signIn((await program.waitFor(/^(\S+response_type=code\S+)\n/m))[1]));
}

async function run(args, whileRunning) {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-mount-conformance-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const command = ['--import', HOOK, SUITE, ...args, '--output-dir', folder];
  const program = startProgram(process.execPath, command);
  await whileRunning?.(program);
  const [exitCode] = await program.exited;

  const scenarios = {};
  for (const name of readdirSync(folder)) {
    const [, scenario] = /^(?:authorization-)?server-(.+)-\d{4}-\d\d-\d\dT/.exec(name);
    scenarios[scenario] = summarize(JSON.parse(readFileSync(join(folder, name, 'checks.json'), 'utf8')));
  }
  return { exitCode, scenarios, output: program.output };
}

/** What is wrong with these scenarios in a run, as lines. One that did not run, or passed no check, is wrong. */
export function problemsOf({ scenarios }, names) {
  return names.flatMap((name) => {
    const { passed = 0, problems = [] } = scenarios[name] ?? {};
    return (passed > 0 ? problems : [...problems, 'no check passed']).map((problem) => `${name}: ${problem}`);
  });
}

function summarize(checks) {
  const withStatus = (...statuses) => checks.filter(({ status }) => statuses.includes(status));
  return {
    passed: withStatus('SUCCESS').length,
    succeeded: withStatus('SUCCESS').map(({ id }) => id),
    problems: withStatus('FAILURE', 'WARNING').map(
      ({ status, id, errorMessage }) => `${status} ${id}: ${errorMessage}`,
    ),
  };
}
