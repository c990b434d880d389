import { cpSync, existsSync, lstatSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { RESOURCE, startIssuer } from '@mcp-mount/test-support/issuer';
import { serverSource } from '@mcp-mount/test-support/cli-project';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { freePort, startProgram, tempFolder, waitForPort } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { ROOT, run } from './project.js';

/** Long enough for installs with an empty npm cache. */
const TIMEOUT = 600_000;
const ENTRIES = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => manifest.name + path.slice(1));

/** What teams have. These are installed here and not in the checkout, since no other test needs them. */
const TEAM_PACKAGES = [
  ...['common', 'core', 'platform-express', 'platform-fastify'].map((name) => `@nestjs/${name}@11`),
  ...['@fastify/sse', '@types/express', '@types/node', 'ioredis', 'pg'].map(
    (name) => `${name}@${manifest.devDependencies[name]}`,
  ),
  '@fastify/autoload@6',
  '@fastify/rate-limit@11',
  'bullmq@5',
  'esbuild@0.28',
  'jest@29',
  'pnpm@10',
  'typescript@5',
  'yarn@1',
  'zod@4',
];

let tarball;
/** The package alone, and the package among a team's. */
let bare;
let team;
let issuer;

function newProject(files = {}) {
  return write(tempFolder('project'), { 'package.json': { private: true }, ...files });
}

function write(folder, files) {
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  return folder;
}

const bin = (project, name) => join(project, 'node_modules/.bin', name);
const node = (project, ...args) => run(project, process.execPath, ...args);
const start = (cwd, ...args) => startProgram(process.execPath, args, { cwd, env: {} });

const importsOf = (entries) =>
  `${entries.map((entry, index) => `import * as entry${index} from '${entry}';`).join('\n')}
  export const entries: object[] = [${entries.map((_, index) => `entry${index}`).join()}];`;

beforeSuite(async () => {
  const folder = tempFolder('pack');
  await run(ROOT, 'npm', 'pack', '--ignore-scripts', '--pack-destination', folder);
  tarball = join(folder, readdirSync(folder)[0]);
  [bare, team] = [newProject(), newProject()];
  await run(bare, 'npm', 'install', '--omit=dev', tarball);
  await run(team, 'npm', 'install', tarball, ...TEAM_PACKAGES);
  issuer = await startIssuer();
}, TIMEOUT);

/** A folder below the team's project, which shares its packages, with the sources of `app`. */
function teamFolder(name, type, files) {
  const folder = join(team, name);
  cpSync(join(import.meta.dirname, 'app'), folder, { recursive: true });
  return write(folder, { 'package.json': { type }, 'entries.ts': importsOf(ENTRIES), ...files });
}

async function expectShopToWork(folder, file) {
  const program = start(folder, file, issuer.options.issuer, issuer.options.jwksUrl, RESOURCE);
  const [, url] = await program.waitFor(/Listening at (\S+)\n/);
  const headers = { authorization: `Bearer ${await issuer.sign({ plan: 'pro' })}` };
  const client = new HttpWireClient(url, { headers, capabilities: { elicitation: {}, sampling: {} } });

  const names = await Promise.all(ENTRIES.map(async (entry) => Object.keys(await import(entry)).toSorted()));
  expect(JSON.parse(textOf(await client.call('entries')))).toEqual(
    names.map((each) => expect.arrayContaining(each)),
  );
  expect(textOf(await client.call('whoami', { greeting: 'hi' }))).toBe('HI pro POST');
  expect(textOf(await client.call('subscribe', { email: 'ada' }))).toMatch(/email.*format/);
  expect((await client.result('resources/read', { uri: 'ui://shop/chart' })).contents[0].text).toBe('<p>');

  const { body: metadata } = await fetchHttp(new URL('/.well-known/oauth-authorization-server/own', url), {
    method: 'GET',
  });
  const registration = new URL(new URL(metadata.registration_endpoint).pathname, url);
  const body = { redirect_uris: ['https://client.example/done'], token_endpoint_auth_method: 'none' };
  expect(await fetchHttp(registration, { body })).toMatchObject({ status: 201 });

  const call = { name: 'subscribe', arguments: { email: 'ada@shop.example' } };
  let result = await client.result('tools/call', call);
  for (const answer of [
    { action: 'accept', content: { sure: true } },
    { role: 'assistant', model: 'small', content: { type: 'text', text: 'Yes.' } },
  ]) {
    const inputResponses = { [Object.keys(result.inputRequests)[0]]: answer };
    result = await client.result('tools/call', {
      ...call,
      inputResponses,
      requestState: result.requestState,
    });
  }
  expect(JSON.parse(textOf(result))).toEqual([{ action: 'accept', data: { sure: true } }, 'small']);
}

describe('bundled by esbuild, and run without node_modules', () => {
  const BANNER =
    "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);";

  test.for([
    { file: 'shop.cjs', flags: ['--format=cjs', '--minify'] },
    { file: 'shop.mjs', flags: ['--format=esm', `--banner:js=${BANNER}`] },
  ])('$file works, with plain schemas and forms', async ({ file, flags }) => {
    const elsewhere = tempFolder('bundle');
    const args = ['shop.ts', '--bundle', '--platform=node', `--outfile=${join(elsewhere, file)}`, ...flags];
    await run(teamFolder(file, 'module'), bin(team, 'esbuild'), ...args);
    await expectShopToWork(elsewhere, file);
  });

  test('a bare import of mcp-mount/apps is kept, since it adds options to tools', async () => {
    write(bare, {
      'options.js': `import 'mcp-mount/apps';
        import { defineTool } from 'mcp-mount';
        console.log(defineTool('more', { visibility: ['app'] }, () => '').name);`,
    });
    const elsewhere = tempFolder('bundle');
    await run(
      bare,
      bin(team, 'esbuild'),
      'options.js',
      '--bundle',
      '--platform=node',
      `--outdir=${elsewhere}`,
    );
    expect(await node(elsewhere, 'options.js')).toBe('more\n');
  });

  test('an entry needs no optional peer to be bundled and loaded, unless it is named for one', async () => {
    const entries = ENTRIES.filter(
      (entry) => !['mcp-mount/fastify', 'mcp-mount/redis', 'mcp-mount/postgres'].includes(entry),
    );
    write(bare, { 'entries.ts': importsOf(entries) });
    const elsewhere = tempFolder('bundle');
    await run(
      bare,
      bin(team, 'esbuild'),
      'entries.ts',
      '--bundle',
      '--platform=node',
      `--outdir=${elsewhere}`,
    );
    expect(await node(elsewhere, '--print', "require('./entries.js').entries.length")).toBe(
      `${entries.length}\n`,
    );
  });
});

describe('TypeScript 5', { timeout: TIMEOUT }, () => {
  test.for([
    { module: 'commonjs', type: 'commonjs' },
    { module: 'node16', type: 'commonjs', skipLibCheck: false },
    { module: 'nodenext', type: 'module' },
    { module: 'esnext', type: 'module', moduleResolution: 'bundler' },
  ])('compiles with module $module, and the result runs', async ({ type, ...options }) => {
    const compilerOptions = {
      // Checking every declaration is slow, so only the strictest mode does it.
      skipLibCheck: true,
      ...options,
      target: 'es2022',
      lib: ['es2022'],
      strict: true,
      esModuleInterop: true,
      types: ['node'],
    };
    const folder = teamFolder(options.module, type, {
      'tsconfig.json': { compilerOptions, files: ['shop.ts'] },
    });
    await run(folder, bin(team, 'tsc'));
    await expectShopToWork(folder, 'shop.js');
  });

  test('attw passes with no profile', async () => {
    const report = await run(ROOT, bin(ROOT, 'attw'), tarball);
    for (const text of ['No problems found', ...ENTRIES]) expect(report).toContain(text);
  });
});

test('Jest 29 loads every entry, and runs the test client and jwtVerifier', async () => {
  const token = await issuer.sign();
  const folder = teamFolder('jest', 'commonjs', {
    'given.json': { entries: ENTRIES, ...issuer.options, resource: RESOURCE, token },
    'shop.test.js': readFileSync(join(import.meta.dirname, 'app/shop.spec.cjs'), 'utf8'),
  });
  const { numPassedTests } = JSON.parse(await run(folder, bin(team, 'jest'), '--json'));
  expect(numPassedTests).toBe(ENTRIES.length + 6);
});

test('a process that imports and requires the package has one copy of it', async () => {
  expect(JSON.parse(await node(teamFolder('mixed', 'module'), 'mixed.mjs', ...ENTRIES))).toEqual({
    content: [{ type: 'text', text: 'Sold out.' }],
    isOurs: true,
    differing: [],
  });
});

test('an app on BullMQ 5 keeps it, with no conflict of peers', async () => {
  const { dependencies } = JSON.parse(await run(team, 'npm', 'ls', 'bullmq', '--json'));
  expect(dependencies['mcp-mount'].dependencies.bullmq.version).toMatch(/^5\./);
});

test.for(['pnpm', 'yarn'])('%s installs the packed file', { timeout: TIMEOUT }, async (manager) => {
  const project = newProject();
  cpSync(join(import.meta.dirname, 'app/mixed.mjs'), join(project, 'mixed.mjs'));
  const registry = (await run(project, 'npm', 'config', 'get', 'registry')).trim();
  // Yarn caches a file by its name and version, which would give it that of an earlier run.
  const flags = manager === 'yarn' ? ['--cache-folder', tempFolder('yarn')] : [];
  await run(project, bin(team, manager), 'add', tarball, '--registry', registry, ...flags);
  expect(await node(project, 'mixed.mjs', 'mcp-mount/auth')).toContain('Sold out.');
  expect(await run(project, bin(project, 'mcp-mount'), '--version')).toContain(manifest.version);
});

describe('the NestJS recipe in the docs', () => {
  let folder;
  beforeSuite(async () => {
    const page = readFileSync(join(ROOT, 'docs/existing-projects.md'), 'utf8');
    const files = Object.fromEntries(
      [...page.matchAll(/^```ts (\S+)\n([^]*?)^```$/gm)].map((block) => block.slice(1)),
    );
    const compilerOptions = {
      module: 'commonjs',
      target: 'es2022',
      strict: true,
      skipLibCheck: true,
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
      types: ['node'],
    };
    folder = teamFolder('nest', 'commonjs', {
      ...files,
      'tsconfig.json': { compilerOptions, files: Object.keys(files) },
    });
    await run(folder, bin(team, 'tsc'));
  }, TIMEOUT);

  test.for(['express', 'fastify'])(
    'on %s serves an injected service, and closes with streams open',
    async (platform) => {
      const port = await freePort();
      const app = startProgram(process.execPath, [`main.${platform}.js`], {
        cwd: folder,
        env: { PORT: port },
      });
      await waitForPort(port, app);
      const connect = (era) => new HttpWireClient(`http://127.0.0.1:${port}/mcp`, { era }).connect();
      const clients = await Promise.all(ERAS.map(connect));
      for (const client of clients) {
        expect(textOf(await client.call('search_books', { query: 'dune' }))).toBe('Found dune.');
        await client.listen({ toolsListChanged: true });
      }

      const slow = clients[0].call('search_books', { query: 'slow' });
      await app.waitFor(/Searching/);
      // Nest calls app.close() on the signal, and raises it again once that has returned.
      expect(await app.stop('SIGTERM')).toEqual([null, 'SIGTERM']);
      expect(textOf(await slow)).toBe('Found slow.');
    },
  );
});

test('a Fastify app keeps its global auth hook, its rate limit and its autoloaded plugins', async () => {
  const [, url] = await start(teamFolder('guarded', 'module'), 'guarded.mjs', RESOURCE).waitFor(
    /Listening at (\S+)\n/,
  );
  expect(await fetchHttp(`${url}/.well-known/oauth-protected-resource`, { method: 'GET' })).toMatchObject({
    status: 200,
    body: { resource: RESOURCE },
  });
  expect(await fetchHttp(url, { body: {} })).toMatchObject({ status: 401, text: 'Log in first.' });

  const client = new HttpWireClient(url, { headers: { authorization: 'Bearer ada' } });
  for (const _ of [1, 2]) expect(textOf(await client.call('whoami'))).toBe('ada');
  expect(await client.sendRaw({})).toMatchObject({ status: 429 });
});

describe('a production install', () => {
  test('has no native binary, and takes at most 15 MB besides zod', () => {
    const modules = join(bare, 'node_modules');
    const paths = readdirSync(modules, { recursive: true }).filter((path) => !/^zod\b/.test(path));
    const files = paths.map((path) => ({ path, stats: lstatSync(join(modules, path)) }));
    const isNative = ({ path, stats }) =>
      stats.isFile() &&
      /^(7f454c46|cffaedfe|4d5a)/.test(readFileSync(join(modules, path)).toString('hex', 0, 4));
    expect(files.filter(isNative).map(({ path }) => path)).toEqual([]);

    const BLOCK = 4096;
    const onDisk = files.reduce((sum, { stats }) => sum + Math.ceil(stats.size / BLOCK) * BLOCK, 0);
    expect(onDisk).toBeLessThanOrEqual(15_000_000);
    expect(Object.keys(manifest.peerDependencies).filter((name) => existsSync(join(modules, name)))).toEqual(
      [],
    );
  });

  test('runs TypeScript with mcp-mount dev', async () => {
    write(bare, {
      'server.ts': serverSource({ before: "enum Shelf { Top = 'top' }", go: '() => Shelf.Top' }),
    });
    const dev = start(bare, bin(bare, 'mcp-mount'), 'dev', 'server.ts', '--port', '0', '--no-inspector');
    const [, url] = await dev.waitFor(/Serving .* at (\S+)\n/);
    expect(textOf(await new HttpWireClient(url).call('go'))).toBe('top');
  });
});
