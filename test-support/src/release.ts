import { execFileSync, spawnSync } from 'node:child_process';
import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { tempFolder } from './programs.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Release 0.1.0. */
const COMMIT = '4fed9e4';
const ENTRIES = ['core', 'fastify', 'express', 'redis'];

/** A shallow clone lacks the release's source. */
export const HAS_RELEASE = spawnSync('git', ['cat-file', '-e', COMMIT], { cwd: ROOT }).status === 0;

/**
 * Builds release 0.1.0 from the history, and copies these JavaScript files beside it, where their imports of
 * `mcp-mount` lead to that release. Gives the paths of the copies.
 */
export async function onRelease(fileUrls) {
  const folder = tempFolder('release');
  const sources = execFileSync('git', ['archive', COMMIT, ...ENTRIES.map((name) => `packages/${name}/src`)], {
    cwd: ROOT,
    maxBuffer: Infinity,
  });
  execFileSync('tar', ['-x', '-C', folder], { input: sources });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));

  const exports = Object.fromEntries(
    ENTRIES.map((name) => [name === 'core' ? '.' : `./${name}`, `./${name}.js`]),
  );
  const imports = { '#core': './packages/core/src/internal.ts' };
  writeFileSync(
    join(folder, 'package.json'),
    JSON.stringify({ name: 'mcp-mount', type: 'module', exports, imports }),
  );
  await build({
    cwd: folder,
    input: Object.fromEntries(ENTRIES.map((name) => [name, `./packages/${name}/src/index.ts`])),
    platform: 'node',
    external: (id) => !/^[.#]/.test(id) && !isAbsolute(id),
    output: { dir: folder },
  });

  return fileUrls.map((url) => {
    const copy = join(folder, basename(fileURLToPath(url)));
    copyFileSync(url, copy);
    return copy;
  });
}
