import { utimesSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '@mcp-mount/test-support/programs';
import { Edits } from './edits.js';

test('sees an edit that is made while its watch is being set up', async () => {
  const path = join(tempFolder('edits'), 'server.ts');
  writeFileSync(path, 'one');
  utimesSync(path, 0, 0);
  const edits = new Edits();
  onTestFinished(() => edits.close());

  edits.watchFile(path);
  // The watcher reads the file's date in another thread meanwhile, and cannot start to watch until this one is free.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  writeFileSync(path, 'two');
  expect(basename(await edits.first)).toBe('server.ts');
});
