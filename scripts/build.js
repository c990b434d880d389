// Builds the workspace in the working directory.
//
// The code and its declarations are CommonJS, and `import` gets a thin module that re-exports them.
// So a process that both imports and requires the package has one copy of each class, and a project has
// one copy of each type. Each workspace is a few files, because Node takes most of a millisecond to load one.
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { build } from 'rolldown';

const require = createRequire(resolve('package.json'));

/** `inline` names the libraries to copy into the build, which is how CommonJS gets one that is ESM only. */
const { exports = {}, inline = [] } = require('./package.json');
const { dependencies, peerDependencies } = require('../../package.json');
const INSTALLED_FOR_USERS = Object.keys({ ...dependencies, ...peerDependencies });
const FOR_OTHER_WORKSPACES = typeof exports === 'string' ? [exports] : Object.values(exports);
const ENTRIES = [...new Set(['index', ...FOR_OTHER_WORKSPACES.map((path) => basename(path, '.js'))])];

/** @type {(specifier: string, folder: string) => string} */
function pathToWorkspace(specifier, folder) {
  return relative(folder, require.resolve(specifier)).replaceAll('\\', '/');
}

/** @type {(id: string) => boolean} */
function isExternal(id) {
  const isFrom = (name) => id === name || id.startsWith(`${name}/`);
  if (id.startsWith('.') || isAbsolute(id) || inline.some(isFrom)) return false;
  if (id.startsWith('#') || isBuiltin(id) || INSTALLED_FOR_USERS.some(isFrom)) return true;
  throw new Error(
    `Users will not have "${id}". Add it to "inline" in this workspace's package.json, or to the root's dependencies.`,
  );
}

/** Gives the names that the public entry exports. @type {() => Promise<string[]>} */
async function writeCode() {
  const { output } = await build({
    input: ENTRIES.map((name) => `./src/${name}.ts`),
    platform: 'node',
    external: isExternal,
    output: {
      dir: 'dist',
      format: 'cjs',
      exports: 'named',
      strict: true,
      // Both shorten start-up. One character beyond ASCII has V8 keep a whole file at two bytes a character.
      comments: { jsdoc: false },
      charset: 'ascii',
      chunkFileNames: '[name].js',
      minifyInternalExports: false,
      paths: (id) => (id.startsWith('#') ? pathToWorkspace(id, 'dist') : id),
    },
  });
  writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');
  // The bundler does not list the names of an `export *` from another workspace.
  const whole = [...readFileSync('src/index.ts', 'utf8').matchAll(/^export \* from '(#.+)';/gm)];
  const { exports: own } = output.find(({ fileName }) => fileName === 'index.js');
  return [...own, ...whole.flatMap(([, specifier]) => Object.keys(require(specifier)))];
}

/** The declaration files that the entries lead to. @type {() => Set<string>} */
function reachableDeclarations() {
  const files = new Set(ENTRIES.map((name) => join('dist', `${name}.d.ts`)));
  for (const file of files) {
    for (const [, path] of readFileSync(file, 'utf8').matchAll(/(?:from |import[ (])['"](\.[^'"]+)\.js['"]/g))
      files.add(join(dirname(file), `${path}.d.ts`));
  }
  return files;
}

/** Also checks the types. @type {() => void} */
function writeDeclarations() {
  const { status } = spawnSync('tsc --emitDeclarationOnly', { shell: true, stdio: 'inherit' });
  if (status !== 0) process.exit(1);

  const reachable = reachableDeclarations();
  for (const name of readdirSync('dist', { recursive: true }).filter((each) => each.endsWith('.d.ts'))) {
    const file = join('dist', name);
    // The others are of use to nobody, and together would take a megabyte of each install.
    if (!reachable.has(file)) {
      rmSync(file);
      continue;
    }
    // TypeScript does not resolve `#core` for a project with `module: commonjs`.
    const text = readFileSync(file, 'utf8').replace(
      /(?<=(?:from |import\(|declare module )['"])#[^'"]+/g,
      (specifier) => pathToWorkspace(specifier, dirname(file)),
    );
    writeFileSync(file, text);
  }
}

/** @type {(names: string[]) => void} */
function writeModuleEntry(names) {
  writeFileSync('dist/index.mjs', `export { ${names.join(', ')} } from './index.js';\n`);
  writeFileSync('dist/index.d.mts', "export * from './index.js';\n");
}

/** @type {(name: string) => void} */
function copyLicense(name) {
  const folder = require.resolve
    .paths(name)
    .map((modules) => join(modules, name))
    .find(existsSync);
  const license = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  copyFileSync(join(folder, license), `dist/${name.replace('/', '+')}.LICENSE`);
}

rmSync('dist', { recursive: true, force: true });
writeModuleEntry(await writeCode());
writeDeclarations();
for (const name of inline) copyLicense(name);
