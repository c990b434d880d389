import { createRequire, register } from 'node:module';
import { pathToFileURL } from 'node:url';
import { MessageChannel } from 'node:worker_threads';
import type { HookSettings } from './import-hooks.js';
import { hookRequire } from './require-hooks.js';
import { formatOf, Sources } from './sources.js';

/**
 * Imports a TypeScript or JavaScript file, and from then on lets this process load others of its project.
 * `onLoad` hears of each file.
 */
export async function importSource(
  entry: string,
  onLoad: (path: string) => void = () => {},
): Promise<unknown> {
  process.setSourceMapsEnabled(true);
  hookRequire(new Sources(entry), onLoad);
  const { port1: heard, port2: loads } = new MessageChannel();
  heard.on('message', onLoad).unref();
  register<HookSettings>('./import-hooks.js', import.meta.url, {
    data: { entry, loads },
    transferList: [loads],
  });

  // An import of CommonJS would load the compiler twice, once on each thread.
  if (formatOf(entry) === 'commonjs') return { default: createRequire(entry)(entry) };
  return import(pathToFileURL(entry).href);
}
