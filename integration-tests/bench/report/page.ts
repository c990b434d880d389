import { readFileSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { HEADLINES, type Row } from '../cases.js';
import { chart } from './chart.js';
import { costTable, hasPeers, headlineTable, paceTable } from './table.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const PAGE = `${ROOT}docs/performance.md`;
const README = `${ROOT}README.md`;
const RESULTS = /(?<=<!-- results -->\n).*(?=<!-- end of results -->)/s;
const PACKAGES = ['fastify', 'express', 'hono', 'zod', '@modelcontextprotocol/server', 'tmcp'];

async function withVersion(name: string): Promise<string> {
  const manifest = await readFile(`${ROOT}node_modules/${name}/package.json`, 'utf8');
  return `\`${name}\` ${(JSON.parse(manifest) as { version: string }).version}`;
}

async function conditions(): Promise<string> {
  const cores = `${availableParallelism()} cores (${cpus()[0]?.model})`;
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const packages = (await Promise.all(PACKAGES.map(withVersion))).join(', ');
  return `Measured on ${cores} with ${memory}, ${type()}, Node ${process.versions.node}, ${packages}.`;
}

function results(rows: readonly Row[]): string[] {
  const compared = rows.filter(hasPeers);
  const others = rows.filter((row) => !hasPeers(row));
  return [
    '### Beside other libraries',
    costTable(compared),
    '### Beside the floor',
    costTable(others.filter(({ figures }) => figures.floor)),
    '### Work that has no floor',
    costTable(others.filter(({ figures }) => !figures.floor)),
    '### Requests per second',
    'Each cell gives the rate, and the time within which 99% of the requests were answered.',
    paceTable(compared),
  ];
}

async function replaceResults(path: string, blocks: readonly string[]): Promise<void> {
  const text = (await readFile(path, 'utf8')).replace(RESULTS, () => `\n${blocks.join('\n\n')}\n\n`);
  await writeFile(path, await format(text, { ...(await resolveConfig(path)), filepath: path }));
}

/** The pages that a run could not write its figures into. */
export function unmarkedPages(): string[] {
  return [PAGE, README]
    .filter((path) => !RESULTS.test(readFileSync(path, 'utf8')))
    .map(
      (path) => `${path} needs the lines <!-- results --> and <!-- end of results --> around its figures.`,
    );
}

/** Replaces the figures in docs/performance.md, in its chart and in the README. */
export async function writePages(rows: readonly Row[]): Promise<void> {
  await replaceResults(PAGE, [await conditions(), ...results(rows)]);
  await writeFile(`${ROOT}docs/performance.svg`, chart(rows));
  await replaceResults(README, [
    headlineTable(HEADLINES.flatMap((work) => rows.filter((row) => row.work === work))),
  ]);
}
