import { realpathSync, statSync } from 'node:fs';
import { CommandError } from './errors.js';

/** The real path of the file that the user has named. */
export function entryPath(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new CommandError(`File not found: ${file}. Check the path, from ${process.cwd()}.`);
  if (stats.isDirectory())
    throw new CommandError(`${file} is a folder. Name the file that exports the server.`);
  return realpathSync(file);
}
