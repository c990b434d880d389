import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { codeBlocks, PAGES, ROOT } from './pages.js';

/** What a block may use without saying where it comes from. */
const AMBIENT = `
  declare const mcp: import('mcp-mount').McpServer;
  declare const app: import('fastify').FastifyInstance;`;

/** Gives the compiler's errors. Each block is a module of its own, whose lines are numbered as on its page. */
function typeCheck(pages) {
  // Inside the checkout, so that imports resolve, and in a folder that git ignores.
  const folder = join(ROOT, 'integration-tests/docs/dist');
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));

  const files = { 'ambient.d.ts': AMBIENT };
  for (const { path, text } of pages) {
    for (const { given, code, line } of codeBlocks(text)) {
      files[`${path}.${line}.ts`] = `${'\n'.repeat(line - 1)}${code}\n${given}\nexport {};`;
    }
  }
  files['tsconfig.json'] = JSON.stringify({
    extends: join(ROOT, 'tsconfig.base.json'),
    compilerOptions: {
      noEmit: true,
      declaration: false,
      noUnusedLocals: false,
      noUnusedParameters: false,
      rootDir: '.',
    },
    include: Object.keys(files),
  });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }

  const tsc = join(ROOT, 'node_modules/.bin/tsc');
  const { status, stdout } = spawnSync(tsc, ['--pretty', 'false'], { cwd: folder, encoding: 'utf8' });
  return { status, errors: stdout };
}

test('the code in the docs type-checks', () => {
  expect(typeCheck(PAGES)).toEqual({ status: 0, errors: '' });
});

test('a mistake in a block is reported at its line on the page', () => {
  const text = '<!-- given: declare const port: number; -->\n\n```ts\nconst name: string = port;\n```\n';
  expect(typeCheck([{ path: 'page.md', text }]).errors).toMatch(/^page\.md\.4\.ts\(4,\d+\): error TS2322/);
});
