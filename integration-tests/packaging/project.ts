import { execFile } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import lock from '../../package-lock.json' with { type: 'json' };
import { startProgram, tempFolder } from '@mcp-mount/test-support/programs';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** The folder of each workspace. */
export const WORKSPACES = Object.values(lock.packages).flatMap(({ link, resolved }) =>
  link && resolved ? resolved : [],
);
const TEST_WORKSPACES = WORKSPACES.filter((folder) =>
  /^(packages\/\w+\/test|test-support|integration-tests)$/.test(folder),
);
const GENERATED = new Set(['.git', '.turbo', 'dist', 'node_modules']);
const FROM_TEST_RUN = /^(npm_(package_|lifecycle_|config_local_prefix)|GIT_|NODE_ENV$|NODE_PATH$|INIT_CWD$)/;

/** A newcomer's environment, in which nothing leads back to this checkout. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !FROM_TEST_RUN.test(name))),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(delimiter),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  TURBO_TELEMETRY_DISABLED: '1',
  PORT: '0',
};

/** Runs a command to its end, and gives its output. */
export async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

/** Starts a Bookshop, runs the curl line that it prints, and gives the text of the answer. */
export async function tryWelcome(cwd, command, ...args) {
  const program = startProgram(command, args, { cwd, env, detached: true });
  const [, curl] = await program.waitFor(/is at http:\/\/127\.0\.0\.1:\d+\/mcp\n[^]*^(curl .*)\n/m);
  const { result } = JSON.parse(await run(cwd, 'sh', '-c', curl));
  await program.stop();
  return result.content[0].text;
}

/** The working tree as a repository with nothing installed. Packing builds anew, which other tests must not see. */
export async function freshClone() {
  const clone = tempFolder('clone');
  cpSync(ROOT, clone, { recursive: true, filter: (path) => !GENERATED.has(basename(path)) });
  // These libraries are most of an install's time, and neither the build nor the Bookshop may need them.
  for (const folder of TEST_WORKSPACES) {
    const path = join(clone, folder, 'package.json');
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), devDependencies: {} }));
  }

  await run(clone, 'git', 'init', '--quiet');
  await run(clone, 'git', 'add', '--all');
  const settings = ['user.name=test', 'user.email=test@localhost', 'commit.gpgsign=false'];
  await run(
    clone,
    'git',
    ...settings.flatMap((each) => ['-c', each]),
    'commit',
    '--no-verify',
    '-qm',
    'Copy',
  );
  return clone;
}
