import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, WORKSPACES } from './project.js';

const IMPORT = /^(?:(?:import|export|\}) .*from|import) '([^.#'][^']*)'/gm;
const RELATIVE_IMPORT = /^(?:(?:import|export|\}) .*from|import) '(\.[^']*\.js)'/gm;
const read = (path) => readFileSync(join(ROOT, path), 'utf8');

const FILES = execFileSync('git', ['ls-files', 'packages', 'test-support'], { cwd: ROOT, encoding: 'utf8' })
  .split('\n')
  .filter((path) => /\.[jt]s$/.test(path) && existsSync(join(ROOT, path)));

/** A package's unit tests run in the workspace of its other tests. */
function workspaceOf(path) {
  const [first, name, part] = path.split('/');
  if (first !== 'packages') return first;
  return part === 'test' || path.endsWith('.test.ts') ? `packages/${name}/test` : `packages/${name}`;
}

/** An entry of `mcp-mount` stands for the workspace that builds it. */
function packageOf(specifier) {
  const [first, second] = specifier.split('/');
  if (first === 'mcp-mount') return `@mcp-mount/${second ?? 'main'}`;
  return first.startsWith('@') ? `${first}/${second}` : first;
}

test.each([...new Set(FILES.map(workspaceOf))])('%s is a workspace that names what it imports', (folder) => {
  expect(WORKSPACES).toContain(folder);
  const { name, dependencies, devDependencies } = JSON.parse(read(`${folder}/package.json`));
  const named = new Set([name, ...Object.keys({ ...dependencies, ...devDependencies })]);
  const unnamed = FILES.filter((path) => workspaceOf(path) === folder)
    .flatMap((path) => [...read(path).matchAll(IMPORT)].map(([, specifier]) => specifier))
    .filter((specifier) => !isBuiltin(specifier))
    .map(packageOf)
    .filter((each) => !named.has(each) && !named.has(`@types/${each.replace(/^@(.*)\//, '$1__')}`));
  expect([...new Set(unnamed)]).toEqual([]);
});

test('no workspace reaches into another, or into a build, by a relative path', () => {
  const packageOfFile = (path) => workspaceOf(path).replace(/\/test$/, '');
  const strays = FILES.filter((path) => path !== 'packages/cli/bin.js').flatMap((path) =>
    [...read(path).matchAll(RELATIVE_IMPORT)]
      .map(([, specifier]) => posix.join(path, '..', specifier))
      .filter((target) => packageOfFile(target) !== packageOfFile(path) || target.includes('/dist/'))
      .map((target) => `${path} imports ${target}`),
  );
  expect(strays).toEqual([]);
});
