// Two replicas under mixed traffic and a seeded schedule of faults: `npm run soak -- --seed 1 --minutes 10 --backend redis`.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { checkEffects, checkHeap, checkSteps, countLogLines } from './checks.js';
import { deploy } from './deployment.js';
import { readDiary } from './diary.js';
import { EventTraffic } from './events.js';
import { causeFaults } from './faults.js';
import { Ledger } from './ledger.js';
import { PostgresPair } from './postgres-pair.js';
import { RedisPair } from './redis-pair.js';
import { User, type Era } from './user.js';

const USERS: Record<string, Era> = {
  ada: 'modern',
  bob: 'modern',
  cyd: 'modern',
  dee: 'legacy',
  eve: 'legacy',
};
/** Every connection to the database has moved within this time after a failover. */
const RECOVERY_MS = 15_000;
/** A run that takes this much longer than asked has hung. */
const OVERTIME_MS = 360_000;

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    minutes: { type: 'string', default: '10' },
    backend: { type: 'string', default: 'redis' },
  },
});
const { seed } = values;
const durationMs = Number(values.minutes) * 60_000;
if (!(durationMs > 0)) throw new TypeError('--minutes must be a number above 0.');
if (!['redis', 'postgres'].includes(values.backend))
  throw new TypeError('--backend must be redis or postgres.');
const database = values.backend === 'postgres' ? new PostgresPair() : new RedisPair();

const folder = mkdtempSync(join(tmpdir(), 'mcp-mount-soak-'));
const diary = join(folder, 'diary.jsonl');
const ledger = new Ledger();
writeFileSync(diary, '');

/** Leaving ends every program that the run has started. */
function finish(): never {
  const entries = readDiary(diary);
  for (const check of [checkSteps, checkEffects, checkHeap, countLogLines]) check(entries, ledger);
  console.log(String(ledger));
  const hasFailed = ledger.violations.length > 0;
  if (hasFailed) console.log(`What the replicas did is in ${diary}`);
  else process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  process.exit(hasFailed ? 1 : 0);
}

function giveUp(reason: string): never {
  ledger.violations.push(reason);
  finish();
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => giveUp('The run was interrupted.'));
setTimeout(() => giveUp('The run did not end in time.'), durationMs + OVERTIME_MS);

console.log(`Seed ${seed}, for ${values.minutes} minutes on ${database.name}.`);
const events = new EventTraffic(ledger);
await events.listen();
const deployment = await deploy(database, folder, diary, events.origin, (fault) =>
  ledger.violations.push(fault),
);
await events.subscribe(deployment.url);
const newestTasks = new Map<string, string>();
const users = Object.entries(USERS).map(
  ([name, era]) => new User(name, era, deployment.url, seed, ledger, newestTasks),
);

const stop = new AbortController();
const traffic = Promise.all([
  ...users.map((user) => user.run(stop.signal)),
  events.emit(deployment.url, seed, stop.signal),
]);
await causeFaults(deployment, ledger, seed, durationMs);
stop.abort();
await Promise.all([traffic, delay(RECOVERY_MS)]);
await Promise.all([...users.map((user) => user.checkRecovery()), events.checkArrivals()]);
await Promise.all(deployment.replicas.map(({ program }) => program.stop('SIGTERM')));
finish();
