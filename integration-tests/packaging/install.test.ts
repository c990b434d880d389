import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath, tempFolder } from '@mcp-mount/test-support/programs';
import { freshClone, ROOT, run, tryWelcome } from './project.js';

const FOUND = "[request 3] Found 3 books matching 'dune'.";
/** Long enough for installs with an empty npm cache. */
const TIMEOUT = 600_000;

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const VERSIONS = { ...manifest.dependencies, ...manifest.devDependencies };
const tool = (name) => join(ROOT, 'node_modules/.bin', name);

/** The entries that need no optional peer. */
const ENTRIES = ['mcp-mount', 'mcp-mount/stdio', 'mcp-mount/auth', 'mcp-mount/testing'];

/** Makes an app outside the checkout, and compiles the Bookshop in it with the package's types checked too. */
async function buildApp(source, framework, packages) {
  const app = tempFolder('app');
  writeFileSync(join(app, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  const specs = [...packages, 'zod', '@types/node'].map((name) => `${name}@${VERSIONS[name]}`);
  await run(app, 'npm', 'install', source, ...specs);

  cpSync(join(ROOT, 'examples/bookshop'), app, { recursive: true });
  writeFileSync(join(app, 'entries.ts'), ENTRIES.map((entry) => `export * from '${entry}';\n`).join(''));
  const compilerOptions = {
    module: 'nodenext',
    target: 'es2022',
    strict: true,
    skipLibCheck: false,
    types: ['node'],
  };
  const files = [`${framework}.ts`, 'stdio.ts', 'entries.ts'];
  writeFileSync(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  await run(app, tool('tsc'));
  return app;
}

describe.skipIf(!programPath('curl'))('from a fresh clone', { timeout: TIMEOUT }, () => {
  let clone;
  let welcome;
  let tarball;
  beforeSuite(async () => {
    clone = await freshClone();
    welcome = await tryWelcome(clone, 'npm', 'start');
    writeFileSync(join(clone, 'packages/core/dist/stale.js'), '');
    await run(clone, 'npm', 'pack');
    tarball = join(clone, `mcp-mount-${manifest.version}.tgz`);
  }, TIMEOUT);

  test('npm start installs, builds and prints a curl line that works, and leaves the clone clean', async () => {
    expect(welcome).toBe(FOUND);
    expect(await run(clone, 'git', 'status', '--porcelain')).toBe('');
  });

  test('npm start leaves out the workspaces of the tests', () => {
    expect(readdirSync(join(clone, 'node_modules/@mcp-mount'))).toEqual(readdirSync(join(clone, 'packages')));
  });

  test('publint passes', async () => {
    expect(await run(clone, tool('publint'), 'run', '--strict', tarball)).toContain('All good');
  });

  test.for([
    { from: 'npm pack', framework: 'fastify', packages: ['fastify', '@fastify/sse'], absent: 'express' },
    { from: 'a git URL', framework: 'express', packages: ['express', '@types/express'], absent: 'fastify' },
  ])('installed from $from beside $framework alone, it runs the Bookshop', async (setup) => {
    const { from, framework, packages, absent } = setup;
    const app = await buildApp(from === 'npm pack' ? tarball : `git+file://${clone}`, framework, packages);
    const unwanted = [
      absent,
      'ioredis',
      'bullmq',
      'pg',
      '@modelcontextprotocol/inspector',
      'mcp-mount/packages/core/src',
      'mcp-mount/packages/core/dist/stale.js',
    ];
    expect(unwanted.filter((name) => existsSync(join(app, 'node_modules', name)))).toEqual([]);

    expect(await tryWelcome(app, process.execPath, `${framework}.js`)).toBe(FOUND);
    const client = await connectOfficial({ command: process.execPath, args: [join(app, 'stdio.js')] });
    expect(textOf(await client.callTool({ name: 'describe_catalog' }))).toContain(
      'fiction, non-fiction, poetry',
    );

    const required = `${JSON.stringify([...ENTRIES, `mcp-mount/${framework}`])}.map(require).length`;
    expect(await run(app, process.execPath, '--input-type=commonjs', '--print', required)).toBe('5\n');
    expect(await run(app, join(app, 'node_modules/.bin/mcp-mount'), '--version')).toContain(manifest.version);
  });
});
