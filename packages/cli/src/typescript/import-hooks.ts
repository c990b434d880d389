// Node's hooks for `import`, which run on a thread of their own.
import { readFileSync } from 'node:fs';
import type { InitializeHook, LoadHook, ResolveHook } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { MessagePort } from 'node:worker_threads';
import { formatOf, Sources } from './sources.js';

export interface HookSettings {
  readonly entry: string;
  /** Gets the path of each file that is loaded. */
  readonly loads: MessagePort;
}

/** The `require` that Node gives to CommonJS from a hook cannot load an ES module. This keeps line numbers. */
const REAL_REQUIRE = `'use strict';require = require('node:module').createRequire(__filename);`;

let sources: Sources;
let loads: MessagePort;

export const initialize: InitializeHook<HookSettings> = (settings) => {
  sources = new Sources(settings.entry);
  ({ loads } = settings);
};

export const resolve: ResolveHook = async (specifier, context, next) => {
  if (!context.parentURL?.startsWith('file:')) return next(specifier, context);
  const importer = fileURLToPath(context.parentURL);
  const preferred = sources.preferred(specifier, importer, 'module');
  try {
    return await next(preferred ? pathToFileURL(preferred).href : specifier, context);
  } catch (error) {
    const fallback = sources.fallback(specifier, importer, 'module');
    if (!fallback) throw error;
    return next(pathToFileURL(fallback).href, context);
  }
};

export const load: LoadHook = (url, context, next) => {
  if (!url.startsWith('file:')) return next(url, context);
  const path = fileURLToPath(url);
  loads.postMessage(path);
  if (path.endsWith('.json') && !context.importAttributes.type)
    return { format: 'module', source: jsonAsModule(path), shortCircuit: true };

  const format = formatOf(path);
  const code = sources.compile(path, format);
  if (code === undefined) return next(url, context);
  const source = format === 'module' ? code : REAL_REQUIRE + code.replace(/^#!/, '//');
  return { format, source, shortCircuit: true };
};

/** TypeScript projects import JSON with no attribute, and its fields by name. Node allows neither. */
function jsonAsModule(path: string): string {
  const text = readFileSync(path, 'utf8').trim();
  const names = text.startsWith('{') ? Object.keys(JSON.parse(text) as object) : [];
  const fields = names
    .filter((name) => name !== 'default')
    .map((name) => JSON.stringify(name))
    .map((name, index) => `const field${index} = json[${name}]; export { field${index} as ${name} };`);
  return [`const json = JSON.parse(${JSON.stringify(text)});`, 'export default json;', ...fields].join('\n');
}
