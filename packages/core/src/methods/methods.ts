import type { Sealer } from '../backend/sealer.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Method } from '../call/method.js';
import type { Services } from '../call/frame.js';
import type { ListedTool } from '../protocol/types.js';
import { callTool } from './call-tool.js';
import { complete } from './completion.js';
import { entriesFor, Listing } from './listing.js';
import { promptMethods } from './prompts.js';
import { ResourceList } from './resource-list.js';
import { readFrom, readMethod } from './resources.js';
import { toolListMethod } from './tool-list.js';
import { finisherOf, toolCallMethod, type ToolHooks, type ToolSettings } from './tools.js';

export interface MethodParts {
  readonly catalog: Catalog;
  readonly settings: ToolSettings &
    Pick<Services, 'maxRounds' | 'requestStateTtlMs'> & { readonly exposeErrors: boolean };
  readonly sealer: Sealer;
  readonly hooks: readonly ToolHooks[];
}

/** The ways to a catalog: the methods that every era has, and those of the Context. */
export function catalogMethods({ catalog, settings, sealer, hooks }: MethodParts): {
  methods: Record<string, Method>;
  services: Omit<Services, 'completeElicitation'>;
} {
  const toolCall = toolCallMethod(catalog, settings, hooks);
  const resources = new ResourceList(settings, sealer);
  const templates = new Listing(
    { field: 'resourceTemplates', entriesOf: (section) => section.templates },
    settings,
  );
  const nested = { catalog, method: toolCall, exposeErrors: settings.exposeErrors };
  return {
    methods: {
      'tools/list': toolListMethod(catalog, settings, hooks),
      'tools/call': toolCall,
      'resources/list': { isCacheable: true, serve: (frame) => resources.page(catalog.viewOf(frame), frame) },
      'resources/templates/list': {
        isCacheable: true,
        serve: (frame) => templates.page(catalog.viewOf(frame), frame),
      },
      'resources/read': readMethod(catalog),
      ...promptMethods(catalog, settings),
      'completion/complete': { serve: (frame) => complete(catalog, frame) },
    },
    services: {
      owner: catalog.namespace,
      maxRounds: settings.maxRounds,
      requestStateTtlMs: settings.requestStateTtlMs,
      readResource: (uri, frame) => readFrom(catalog, uri, frame),
      callTool: (name, args, frame) => callTool(nested, name, args, frame),
      finishToolCall: finisherOf(hooks),
      async listTools(frame) {
        const entries = entriesFor(
          await catalog.viewOf(frame).renewed().sections(),
          (each) => each.tools.values(),
          frame.call.auth,
          frame.call.peer.capabilities,
        );
        return entries.map((entry) => JSON.parse(entry.listing()) as ListedTool);
      },
    },
  };
}
