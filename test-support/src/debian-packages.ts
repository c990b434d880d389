import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { postgresFolders } from '@mcp-mount/examples/cluster/postgres';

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

export const missingPackages = () =>
  Object.keys(PACKAGES).flatMap((name) => (find(name) ? [] : PACKAGES[name]));

export const programPaths = () => Object.fromEntries(Object.keys(PACKAGES).map((name) => [name, find(name)]));
