import { uiOf } from '#apps';
import {
  frameOf,
  checkOptionNames,
  createExtension,
  defineTool,
  isObject,
  isStringArray,
  prepareInput,
  quote,
  ToolError,
  toolResult,
  type CatalogView,
  type Context,
  type Extension,
  type ExtensionHooks,
  type ExtensionHost,
  type JsonObject,
  type ListedTool,
  type Frame,
  type Tool,
  type ToolResult,
} from '#core';
import { DEFAULT_LIMIT, findTools, isFindable, MOST_MATCHES, searchTools } from './find.js';
import { fitMatches } from './fit.js';

/** The options of `toolSearch`. */
export interface ToolSearchOptions {
  /** Default: none. The names of the tools that `tools/list` still shows. */
  always?: readonly string[];
}

const SEARCH_TOOLS = {
  title: 'Search tools',
  description:
    'Finds tools of this server, which has more than it lists. Search by keywords for what you want to do, ' +
    'and search again with other words if nothing fits. Run what you find with call_read_tool if its ' +
    'readOnlyHint is true, and otherwise with call_tool.',
  input: {
    type: 'object',
    properties: {
      query: {
        type: 'string',
        maxLength: 4096,
        description: 'Keywords, as in "close issue", or the names of tools.',
      },
      limit: {
        type: 'integer',
        minimum: 1,
        maximum: MOST_MATCHES,
        description: `How many tools to give. Default: ${DEFAULT_LIMIT}.`,
      },
    },
    required: ['query'],
  },
  annotations: { readOnlyHint: true, destructiveHint: false, openWorldHint: false },
};

const CALL_INPUT = {
  type: 'object',
  properties: {
    name: { type: 'string', description: 'The name of a tool that search_tools gave.' },
    arguments: {
      type: 'object',
      additionalProperties: true,
      description: 'Its arguments, as its inputSchema describes them.',
    },
  },
  required: ['name'],
  additionalProperties: false,
};

const CALL_TOOL = {
  title: 'Run a tool',
  description: 'Runs a tool that search_tools found. For a tool that only reads, use call_read_tool.',
  input: CALL_INPUT,
  annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
  // The tool that it runs decides which scopes are needed.
  scopes: [],
};

const CALL_READ_TOOL = {
  title: 'Run a read-only tool',
  description: 'Runs a tool that search_tools found, if its readOnlyHint is true. It changes nothing.',
  input: CALL_INPUT,
  annotations: { readOnlyHint: true, destructiveHint: false, openWorldHint: true },
};

interface Target {
  readonly name: string;
  readonly arguments?: JsonObject;
}

/** Throws unless the caller may run this tool through `call_tool`, or through `call_read_tool`. */
async function requireTarget(
  view: CatalogView,
  ctx: Context,
  name: string,
  onlyReads: boolean,
): Promise<void> {
  const entry = await view.tool(name, ctx.auth);
  if (!entry || !isFindable(entry))
    throw new ToolError(`Unknown tool: ${name.slice(0, 256)}. Find one with search_tools.`);
  if (onlyReads && (JSON.parse(entry.item.listing) as ListedTool).annotations?.readOnlyHint !== true) {
    throw new ToolError(`The tool ${quote(name)} is not read-only. Run it with call_tool.`);
  }
}

function attach({ catalog }: ExtensionHost, always: ReadonlySet<string>): ExtensionHooks {
  async function search(
    { query, limit }: { query: string; limit?: number },
    ctx: Context,
  ): Promise<ToolResult> {
    const { needsObjectOutput } = frameOf(ctx).call.peer;
    const found = findTools(query, limit, await catalog.viewFor(ctx.auth).sections(), ctx.auth);
    const tools = found.map((entry) => JSON.parse(entry.listing(needsObjectOutput)) as ListedTool);
    return toolResult({ structuredContent: fitMatches(tools, query) });
  }

  /** Reached only by a call that was not redirected: one to refuse, or one to an included server's tool. */
  const caller = (onlyReads: boolean) => async (target: Target, ctx: Context) => {
    await requireTarget(catalog.viewFor(ctx.auth), ctx, target.name, onlyReads);
    return toolResult(await ctx.callTool(target.name, target.arguments));
  };

  const own = [
    defineTool('search_tools', SEARCH_TOOLS, search as never),
    defineTool('call_tool', CALL_TOOL, caller(false) as never),
    defineTool('call_read_tool', CALL_READ_TOOL, caller(true) as never),
  ] as unknown as Tool[];
  for (const tool of own) {
    searchTools.add(tool);
    catalog.register(tool);
  }
  const callInput = prepareInput(CALL_INPUT, 'call_tool');

  /** Makes the request a call of the target itself, so that its middleware, questions and task apply. */
  async function redirect(frame: Frame, name: string, args: JsonObject): Promise<void> {
    const { request, context } = frame;
    const view = catalog.viewOf(frame);
    if (!own.includes(view.registered.tool(name, context.auth)?.item as Tool)) return;
    const checked = await callInput.check(args, catalog.server.settings, frame.call);
    if (checked.problem !== undefined) return;
    const target = checked.value as Target;
    try {
      await requireTarget(view, context, target.name, name === 'call_read_tool');
    } catch {
      // The handler meets the same refusal, where the middleware can see it.
      return;
    }
    frame.request = {
      ...request,
      params: { ...request.params, name: target.name, arguments: target.arguments ?? {} },
    };
  }

  return {
    listsTool: ({ item, name }) =>
      own.includes(item) || always.has(name) || item.isFollowUp || item.needsListing || uiOf(item).isForView,
    redirectToolCall(frame) {
      const { name, arguments: args } = frame.request.params;
      const isCall = name === 'call_tool' || name === 'call_read_tool';
      return isCall && isObject(args) ? redirect(frame, name, args) : undefined;
    },
  };
}

/**
 * For a catalog too large for a model's context: `tools/list` shows three tools in place of the rest,
 * with which the model searches for a tool and runs it.
 */
export function toolSearch(options: ToolSearchOptions = {}): Extension {
  checkOptionNames('toolSearch', options, ['always']);
  const { always = [] } = options;
  if (!isStringArray(always)) throw new TypeError("toolSearch: always must be an array of tools' names.");
  return createExtension((host) => attach(host, new Set(always)));
}
