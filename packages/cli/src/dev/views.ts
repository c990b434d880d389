import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

type Read = (file: unknown, ...rest: unknown[]) => unknown;

/** Tells of each HTML file that this process reads. A view is such a file, and no module loader sees it. */
export function onHtmlRead(listener: (path: string) => void): void {
  const observed =
    (read: Read): Read =>
    (file, ...rest) => {
      const path = file instanceof URL && file.protocol === 'file:' ? fileURLToPath(file) : file;
      if (typeof path === 'string' && /\.html?$/i.test(path)) listener(resolve(path));
      return read(file, ...rest);
    };
  Object.assign(fs, {
    readFile: observed(fs.readFile as Read),
    readFileSync: observed(fs.readFileSync as Read),
  });
  Object.assign(fs.promises, { readFile: observed(fs.promises.readFile as Read) });
  syncBuiltinESMExports();
}
