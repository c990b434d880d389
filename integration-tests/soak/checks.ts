import type { Entry } from './diary.js';
import type { Ledger } from './ledger.js';

const MB = 1e6;
/** What compiled code and caches that are still warming may add between the middle and the end of a life. */
const HEAP_TOLERANCE = 0.05;
/** Two minutes of samples. A shorter life is all warm-up. */
const LEAST_HEAP_SAMPLES = 24;

/** A step may run again if it was under way, or if its value could not be stored, as the docs say. */
export function checkSteps(entries: readonly Entry[], ledger: Ledger): void {
  const unstored = new Set(entries.flatMap((entry) => (entry.event === 'unstored' ? entry.key : [])));
  const [begun, finished] = [new Set<string>(), new Set<string>()];
  for (const entry of entries) {
    if (entry.event === 'finished') finished.add(entry.step);
    if (entry.event !== 'began') continue;
    if (ledger.interrupted.has(entry.key.split(' ')[0]!))
      ledger.violations.push(`A task was interrupted although it had begun the step "${entry.key}".`);
    if (!begun.has(entry.step)) ledger.count('Steps', 'run');
    else if (!finished.has(entry.step)) ledger.count('Steps', 'run again, since it was under way');
    else if (unstored.has(entry.key))
      ledger.count('Steps', 'run again, since the database went as it finished');
    else ledger.violations.push(`The finished step "${entry.key}" ran again on ${entry.replica}.`);
    begun.add(entry.step);
  }
}

/** What a pausing handler does outside any step never happens twice, whatever is killed. */
export function checkEffects(entries: readonly Entry[], ledger: Ledger): void {
  const seen = new Set<string>();
  for (const entry of entries) {
    if (entry.event !== 'effect') continue;
    if (seen.has(entry.key))
      ledger.violations.push(`The effect "${entry.key}" happened again on ${entry.replica}.`);
    seen.add(entry.key);
    ledger.count('Effects', `of ${entry.tool}`);
  }
}

/** Compares the middle and the last third of the longest life of a replica, each by its median. */
export function checkHeap(entries: readonly Entry[], ledger: Ledger): void {
  const lives = new Map<number, number[]>();
  for (const entry of entries)
    if (entry.event === 'heap') lives.set(entry.pid, [...(lives.get(entry.pid) ?? []), entry.bytes]);
  const [samples = []] = [...lives.values()].sort((a, b) => b.length - a.length);
  if (samples.length < LEAST_HEAP_SAMPLES)
    return console.log('No replica lived long enough to check its heap.');

  const third = Math.floor(samples.length / 3);
  const medians = [0, 1, 2].map(
    (n) => samples.slice(n * third, (n + 1) * third).sort((a, b) => a - b)[third >> 1]!,
  );
  medians.forEach((bytes, n) =>
    ledger.count('Heap, MB', `in third ${n + 1}`, Number((bytes / MB).toFixed(1))),
  );
  if (medians[2]! > medians[1]! * (1 + HEAP_TOLERANCE))
    ledger.violations.push('The heap does not level off.');
}

export function countLogLines(entries: readonly Entry[], ledger: Ledger): void {
  for (const entry of entries)
    if (entry.event === 'log') ledger.count('Logged', `${entry.level}: ${entry.message}`);
}
