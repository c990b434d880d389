import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

type Read = (file: unknown, ...rest: unknown[]) => unknown;

/**
 * Tells of each HTML or Markdown file that this process reads. Views and skills are such files, which no module loader
 * sees. It replaces functions of `fs` in the way that Node's documentation of `syncBuiltinESMExports` shows.
 */
export function onDocumentRead(listener: (path: string) => void): void {
  const observed =
    (read: Read): Read =>
    (file, ...rest) => {
      const path = file instanceof URL && file.protocol === 'file:' ? fileURLToPath(file) : file;
      if (typeof path === 'string' && /\.(?:html?|md)$/i.test(path)) listener(resolve(path));
      return read(file, ...rest);
    };
  Object.assign(fs, {
    readFile: observed(fs.readFile as Read),
    readFileSync: observed(fs.readFileSync as Read),
  });
  Object.assign(fs.promises, { readFile: observed(fs.promises.readFile as Read) });
  syncBuiltinESMExports();
}
