// Loading the compiler takes longer than all the rest of a start, and a quarter of that from V8's code
// cache. Node 20 has no `enableCompileCache()`, so the cache is kept here.
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import Module, { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import type { Compiler } from '#compiler';

/** Compiled before the cache is made, since that holds only the functions that have run. */
const SAMPLE = "import { a } from 'a'; export default class B<T> { c = async (d: T) => a({ d }, `${d}`) }";

export function loadCompiler(entry: string): Compiler {
  const require = createRequire(import.meta.url);
  const filename = require.resolve('#compiler');
  const source = readFileSync(filename);
  const name = createHash('sha256')
    .update(source)
    .update(process.version + process.arch)
    .digest('hex');
  const cachePath = (): string =>
    join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'mcp-mount', name);

  const cachedData = ifPossible(() => readFileSync(cachePath()));
  const script = new Script(Module.wrap(source.toString()), { filename, cachedData });
  const exports = {} as typeof import('#compiler');
  script.runInThisContext()(exports, require, { exports }, filename, dirname(filename));
  const compiler = new exports.Compiler(entry);

  if (!cachedData || script.cachedDataRejected) {
    compiler.compile(SAMPLE, 'sample.ts', 'module');
    ifPossible(() => writeWhole(cachePath(), script.createCachedData()));
  }
  return compiler;
}

/** The command works without its cache, as on a file system that is read-only. */
function ifPossible<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Another process may be reading the file. */
function writeWhole(path: string, data: Buffer): void {
  const draft = `${path}.${randomUUID()}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, data);
  renameSync(draft, path);
}
