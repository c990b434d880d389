// Runs a throwaway Postgres from the programs of Debian's package, which are not on the PATH.
import { execFileSync } from 'node:child_process';
import { appendFileSync, chownSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const VERSIONS = '/usr/lib/postgresql';
const NOBODY = 65534;

/** The options to spawn Postgres with, since it refuses to run as root. */
export const AS_USER = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY, cwd: '/' } : {};

/** The folders of the installed versions, newest first. */
export function postgresFolders(): string[] {
  const versions = existsSync(VERSIONS) ? readdirSync(VERSIONS) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(VERSIONS, version, 'bin'));
}

/** The path of a program such as `initdb`, or its name alone where the PATH has to find it. */
export function postgresProgram(name: string): string {
  return (
    postgresFolders()
      .map((folder) => join(folder, name))
      .find((path) => existsSync(path)) ?? name
  );
}

/** Lets the user that runs Postgres write in a folder. */
export function handOver(folder: string): string {
  if (AS_USER.uid) chownSync(folder, NOBODY, NOBODY);
  return folder;
}

/** Makes a database in `folder/name`, and gives that path. It listens only on loopback, and never waits for the disk. */
export function initPostgres(folder: string, name = 'postgres', moreArgs: string[] = []): string {
  const data = join(handOver(folder), name);
  const args = ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-locale', '--no-sync'];
  try {
    execFileSync(postgresProgram('initdb'), [...args, ...moreArgs, data], { ...AS_USER, stdio: 'pipe' });
  } catch (cause) {
    throw new Error('Could not run initdb. Install it: sudo apt-get install postgresql', { cause });
  }
  const settings = ["listen_addresses = '127.0.0.1'", "unix_socket_directories = ''", 'fsync = off'];
  appendFileSync(join(data, 'postgresql.conf'), `${settings.join('\n')}\n`);
  return data;
}

export function postgresUrl(port: number): string {
  return `postgres://postgres@127.0.0.1:${port}/postgres`;
}
