import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';

const ROOT = join(import.meta.dirname, '../..');

/** A test file that has one of these changes or measures something that there is one of in a process. */
const NEEDS_OWN_PROCESS = [
  /\bvi\s*\.(?!fn\b)|mockPublicHost/, // Fake timers, spies, mocked modules and stubs.
  /\b(stopClock|setDate|pass)\(/,
  /\bgc\b|memoryUsage|\bbudget\./, // The heap and the budget.
  /opentelemetry|registerSdk/,
  /\bprocess\.(on|once)\(/,
  /^\/\/ Needs its own process\b/m, // For any other reason, which that comment goes on to give.
];

/**
 * Splits the test files that match these globs. The `shared` ones run one after another in the same process, which
 * loads and warms up the libraries once. Each `isolated` one gets a process of its own.
 */
export function splitByIsolation(globs) {
  const files = { isolated: [], shared: [] };
  for (const path of globSync(globs, { cwd: ROOT, ignore: '**/node_modules' })) {
    const source = readFileSync(join(ROOT, path), 'utf8');
    const isIsolated = NEEDS_OWN_PROCESS.some((sign) => sign.test(source));
    files[isIsolated ? 'isolated' : 'shared'].push(path);
  }
  return files;
}
