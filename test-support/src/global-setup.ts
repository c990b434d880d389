import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { postgresFolders } from '../../examples/cluster/postgres.js';

/** The programs that tests run, and the Debian package of each. */
const PACKAGES = {
  nginx: 'nginx-light',
  'redis-server': 'redis-server',
  postgres: 'postgresql',
  pgbouncer: 'pgbouncer',
  chromium: 'chromium',
  curl: 'curl',
  haproxy: 'haproxy',
  caddy: 'caddy',
};

function find(name) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', ...postgresFolders()];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

const missingPackages = () => Object.keys(PACKAGES).flatMap((name) => (find(name) ? [] : PACKAGES[name]));

function install(packages) {
  console.log(`Installing ${packages.join(', ')} with apt-get, for the integration tests.`);
  const options = {
    stdio: ['ignore', 'ignore', 'inherit'],
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
  };
  execFileSync('apt-get', ['update', '-qq'], options);
  execFileSync('apt-get', ['install', '-y', '-qq', '--no-install-recommends', ...packages], options);
}

/** Finds or installs the programs. Tests of one that is missing are skipped, which CI does not allow. */
export default function setup(project) {
  const mayInstall = process.getuid?.() === 0 && existsSync('/etc/debian_version');
  if (missingPackages().length > 0 && mayInstall) install(missingPackages());

  const missing = missingPackages();
  if (missing.length > 0) {
    const advice = `Some tests need programs that are missing. Install them: sudo apt-get install ${missing.join(' ')}`;
    if (process.env.CI === 'true') throw new Error(advice);
    console.warn(`${advice}\nUntil then those tests are skipped.`);
  }
  project.provide('programs', Object.fromEntries(Object.keys(PACKAGES).map((name) => [name, find(name)])));

  const runFolder = mkdtempSync(join(tmpdir(), 'mcp-mount-run-'));
  project.provide('runFolder', runFolder);
  return () => rmSync(runFolder, { recursive: true, force: true });
}
