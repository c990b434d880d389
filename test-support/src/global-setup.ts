import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { missingPackages, programPaths } from './debian-packages.js';

/** Finds the programs. Tests of one that is missing are skipped, which CI does not allow. */
export default function setup(project) {
  const missing = missingPackages();
  if (missing.length > 0) {
    const advice = `Some tests need programs that are missing. Install them: sudo apt-get install ${missing.join(' ')}`;
    if (process.env.CI === 'true') throw new Error(advice);
    console.warn(`${advice}\nUntil then those tests are skipped.`);
  }
  project.provide('programs', programPaths());

  const runFolder = mkdtempSync(join(tmpdir(), 'mcp-mount-run-'));
  project.provide('runFolder', runFolder);
  return () => rmSync(runFolder, { recursive: true, force: true });
}
