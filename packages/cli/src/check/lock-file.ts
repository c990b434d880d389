import { readFile, writeFile } from 'node:fs/promises';
import type { Contract } from './contract.js';
import { isTool } from './eras.js';
import { Failure } from './report.js';
import { parseObject } from './request.js';

const VERSION = 1;

export async function readLock(path: string): Promise<Contract[]> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw new Failure(
      error.code === 'ENOENT'
        ? `The lock file ${path} is missing. Run the check with --update to write it, and commit it.`
        : `Could not read the lock file ${path} (${error.code}). Check the path after --lock.`,
    );
  });
  const { version, tools } = parseObject(new TextDecoder().decode(bytes)) ?? {};
  if (typeof version === 'number' && version > VERSION)
    throw new Failure(
      `The lock file ${path} has version ${version}, from a later release. Upgrade mcp-mount.`,
    );
  if (version === VERSION && Array.isArray(tools) && tools.every(isTool)) return tools;
  throw new Failure(
    `${path} is not a lock file: JSON in UTF-8, with "version" and "tools". Restore it, or write it anew with --update.`,
  );
}

/** The tools are in the order of their names, so that only a change of theirs changes the file. */
export async function writeLock(path: string, served: readonly Contract[]): Promise<void> {
  const tools = served
    .map(({ name, inputSchema, outputSchema }) => ({ name, inputSchema, outputSchema }))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
  const text = `${JSON.stringify({ version: VERSION, tools }, null, 2)}\n`;
  await writeFile(path, text).catch((error: NodeJS.ErrnoException) => {
    throw new Failure(`Could not write the lock file ${path} (${error.code}). Check the path after --lock.`);
  });
}
