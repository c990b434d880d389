import { parseArgs } from 'node:util';
import { z } from 'zod';
import { CASES, type Row } from './cases.js';
import { buildPrograms } from './harness/child.js';
import { unmetNeeds } from './harness/needs.js';
import { Rig } from './harness/rig.js';
import { unmarkedPages, writePages } from './report/page.js';
import { summarizeProfile } from './report/profile.js';
import { paceTable, targetTable } from './report/table.js';

const USAGE = `Usage: npm run bench -- [CASE...] [--no-peers] [--rounds N] [--profile cpu|heap]
A run of every case with its peers rewrites the figures in docs/performance.md and the README.
Cases: ${Object.keys(CASES).join(', ')}`;

/** Two processes of one program can differ by a tenth for as long as they live, so one is too few. */
const THOROUGH = { rounds: 21, processes: 3 };
/** A case at ten times the size only has to show that nothing grows out of proportion. */
const ROUGH = { rounds: 9, processes: 1 };

const Options = z.object({
  names: z.array(z.enum(Object.keys(CASES))),
  rounds: z.coerce.number().int().positive().optional(),
  profile: z.enum(['cpu', 'heap']).optional(),
  'no-peers': z.boolean().default(false),
});

function readOptions(): z.output<typeof Options> {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { rounds: { type: 'string' }, profile: { type: 'string' }, 'no-peers': { type: 'boolean' } },
    });
    return Options.parse({ ...values, names: positionals });
  } catch (error) {
    console.error(`${error instanceof z.ZodError ? z.prettifyError(error) : String(error)}\n\n${USAGE}`);
    return process.exit(2);
  }
}

const { names, rounds, profile, 'no-peers': noPeers } = readOptions();
const withPeers = !noPeers && !profile;
const isFullRun = names.length === 0 && withPeers;
const rows: Row[] = [];
const failed: string[] = [];

const needs = [...unmetNeeds(), ...(isFullRun ? unmarkedPages() : [])];
if (needs.length > 0) {
  console.error(needs.join('\n'));
  process.exit(1);
}

async function runCase(name: string): Promise<void> {
  const began = performance.now();
  const effort = name.endsWith('-10x') ? ROUGH : THOROUGH;
  const rig = new Rig(name, { ...effort, ...(rounds && { rounds }), withPeers, profile });
  rows.push(...(await CASES[name]!(rig).finally(() => rig.stop())));
  console.error(`${name}: ${Math.round((performance.now() - began) / 1000)} s`);
  for (const path of rig.profiles) console.log(`\n${await summarizeProfile(path)}`);
}

await buildPrograms();
for (const name of names.length > 0 ? names : Object.keys(CASES)) {
  // A case that fails must not cost the figures of all the others.
  await runCase(name).catch((error: unknown) => {
    console.error(`${name} failed:`, error);
    failed.push(name);
  });
}

console.log(`\n${targetTable(rows)}\n\n${paceTable(rows)}`);
if (isFullRun) await writePages(rows);
if (failed.length > 0) {
  console.error(`These cases failed, and have no figures: ${failed.join(', ')}.`);
  process.exitCode = 1;
}
