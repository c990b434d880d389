// The suite imports `globSync` from 'fs', which Node 20 lacks and a server run never calls.
// Loaded with --import, this module registers itself as the hook that supplies the name.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const FS_WITH_GLOB_SYNC = `data:text/javascript,export * from 'node:fs'; export const globSync = undefined;`;

export function resolve(specifier, context, next) {
  const isSuite = context.parentURL?.endsWith('/@modelcontextprotocol/conformance/dist/index.js');
  return next(isSuite && specifier === 'fs' ? FS_WITH_GLOB_SYNC : specifier, context);
}

if (isMainThread) register(import.meta.url);
