import type { Method } from '../context/method.js';
import type { Catalog } from './catalog.js';
import { complete } from './completion.js';
import type { ToolCallHook } from './tools.js';

/** The methods that every era has. */
export function catalogMethods(catalog: Catalog, hooks: readonly ToolCallHook[]): Record<string, Method> {
  const { tools, resources, prompts } = catalog;
  return {
    'tools/list': { isCacheable: true, serve: ({ call }) => tools.list(call) },
    'tools/call': { targetParam: 'name', serve: (round) => tools.call(round, hooks) },
    'resources/list': { isCacheable: true, serve: (round) => resources.list(round) },
    'resources/templates/list': { isCacheable: true, serve: ({ call }) => resources.listTemplates(call) },
    'resources/read': { isCacheable: true, targetParam: 'uri', serve: (round) => resources.read(round) },
    'prompts/list': { isCacheable: true, serve: ({ call }) => prompts.list(call) },
    'prompts/get': { targetParam: 'name', serve: (round) => prompts.get(round) },
    'completion/complete': { serve: (round) => complete(catalog, round) },
  };
}
