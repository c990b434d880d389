import type { AnyDefinition, Definition } from '../catalog/define.js';
import { Prompt } from '../catalog/prompt.js';
import { Resource } from '../catalog/resource.js';
import { Source, type SourceOptions } from '../catalog/source.js';
import { Tool } from '../catalog/tool.js';
import type {
  Awaitable,
  PromptHandler,
  PromptOptions,
  ResourceHandler,
  ResourceOptions,
  ToolHandler,
  ToolOptions,
} from '../catalog/types.js';
import type { Middleware } from '../call/types.js';
import { BUILT_IN } from '../extensions/built-in.js';
import { readAudience, type Audience } from '../protocol/audience.js';
import { PROMPTS_CHANGED, RESOURCES_CHANGED, resourceUpdated, TOOLS_CHANGED } from '../protocol/notice.js';
import { checkOptionTypes } from '../protocol/option-types.js';
import type { Schema } from '../schema/types.js';
import { isObject } from '../support/json.js';
import { checkOptionNames, wholeNumber } from '../support/options.js';
import { include, reloadSource, switchTool } from './composition.js';
import type { LifespanSteps } from './lifespan.js';
import { SERVER_OPTIONS, type BaseOptions } from './options.js';
import { Runtime } from './runtime.js';

/** The options of `new McpServer`. Only `name` is required. */
export interface McpServerOptions<Lifespan = unknown> extends BaseOptions {
  /**
   * Sets up what handlers share, yields it, and cleans up. It starts with the first mount and ends
   * with the last. Default: yields `{}`.
   */
  lifespan?: (server: McpServer) => LifespanSteps<Lifespan>;
}

const runtimes = new WeakMap<object, Runtime>();

/** How a transport reaches the parts that users do not see. */
export function runtimeOf(server: McpServer): Runtime {
  const runtime = runtimes.get(server);
  if (runtime) return runtime;
  throw new TypeError(
    "The server is not an McpServer. Pass the object made by new McpServer() from 'mcp-mount'.",
  );
}

function* emptyLifespan(): Generator<object> {
  yield {};
}

function unwrap<Item>(
  definition: object,
  Kind: abstract new (...args: never[]) => Item,
  maker: string,
): Item {
  if (definition instanceof Kind) return definition;
  throw new TypeError(
    `This is not a definition of that kind. Make one with ${maker}(name, options, handler).`,
  );
}

/** An MCP server: one long-lived object, which may be mounted several times at once. */
export class McpServer<Lifespan = unknown> {
  readonly #runtime: Runtime;

  constructor(options: McpServerOptions<Lifespan>) {
    if (isObject(options)) {
      checkOptionNames('McpServer', options, [...SERVER_OPTIONS, ...BUILT_IN.flatMap(({ names }) => names)]);
      checkOptionTypes('McpServer', options);
    }
    this.#runtime = new Runtime(options, () => (options.lifespan ?? emptyLifespan)(this));
    runtimes.set(this, this.#runtime);
  }

  /** Registers a tool. Throws if it has a mistake, or its name is taken. */
  tool<
    Input extends Schema | undefined = undefined,
    Output extends Schema | undefined = undefined,
    Deps = unknown,
  >(
    name: string,
    options: ToolOptions<Input, Output, Deps, Lifespan>,
    handler: ToolHandler<Input, Output, Deps, Lifespan>,
  ): this {
    this.#runtime.catalog.register(new Tool(name, options as never, handler as never));
    return this;
  }

  /** Registers a resource, or an RFC 6570 template of many. Throws if it has a mistake, or its URI is taken. */
  resource<Uri extends string>(
    uriOrTemplate: Uri,
    options: ResourceOptions<Uri, Lifespan>,
    handler: ResourceHandler<Uri, Lifespan>,
  ): this {
    this.#runtime.catalog.register(new Resource(uriOrTemplate, options as never, handler as never));
    return this;
  }

  /** Registers a prompt. Throws if it has a mistake, or its name is taken. */
  prompt<Input extends Schema | undefined = undefined>(
    name: string,
    options: PromptOptions<Input, Lifespan>,
    handler: PromptHandler<Input, Lifespan>,
  ): this {
    this.#runtime.catalog.register(new Prompt(name, options as never, handler as never));
    return this;
  }

  /** Adds a tool to this process's catalog, in place of a namesake whose guards it must keep. Announces nothing. */
  addTool(definition: Definition<'tool', Lifespan>): this {
    this.#runtime.catalog.replace(unwrap(definition, Tool, 'defineTool'));
    return this;
  }

  /** Adds a resource to this process's catalog, in place of a namesake whose guards it must keep. Announces nothing. */
  addResource(definition: Definition<'resource', Lifespan>): this {
    this.#runtime.catalog.replace(unwrap(definition, Resource, 'defineResource'));
    return this;
  }

  /** Adds a prompt to this process's catalog, in place of a namesake whose guards it must keep. Announces nothing. */
  addPrompt(definition: Definition<'prompt', Lifespan>): this {
    this.#runtime.catalog.replace(unwrap(definition, Prompt, 'definePrompt'));
    return this;
  }

  /** Removes a tool from this process's catalog, and says whether it was there. Announces nothing. */
  removeTool(name: string): boolean {
    return this.#runtime.catalog.remove('tools', name);
  }

  /** Removes a resource from this process's catalog, and says whether it was there. Announces nothing. */
  removeResource(uriOrTemplate: string): boolean {
    return this.#runtime.catalog.remove('resources', uriOrTemplate);
  }

  /** Removes a prompt from this process's catalog, and says whether it was there. Announces nothing. */
  removePrompt(name: string): boolean {
    return this.#runtime.catalog.remove('prompts', name);
  }

  /** Adds items that depend on the caller. `load` gives those of one key, and gets nothing of any request. */
  source(
    name: string,
    options: SourceOptions,
    load: (key: string, lifespanContext: Lifespan) => Awaitable<readonly AnyDefinition<Lifespan>[]>,
  ): this {
    this.#runtime.catalog.addSource(new Source(name, options, load as never, this.#runtime));
    return this;
  }

  /** Drops one key of a source, or all, on every replica. Then tells the subscribers who have it that their lists changed. */
  reloadSource(name: string, key?: string | number): Promise<void> {
    return reloadSource(this.#runtime, name, key);
  }

  /** Serves another server's items, as they change. Its tools and prompts are named `prefix_name`. Throws on a clash. */
  include<ChildLifespan>(child: McpServer<ChildLifespan>, options: { prefix?: string } = {}): this {
    include(this.#runtime, runtimeOf(child as McpServer), options);
    return this;
  }

  /** Switches a registered tool on for every replica, durably, and then announces it. */
  enableTool(name: string): Promise<void> {
    return switchTool(this.#runtime, name, true);
  }

  /** Switches a registered tool off for every replica, durably, and then announces it. */
  disableTool(name: string): Promise<void> {
    return switchTool(this.#runtime, name, false);
  }

  /** Tells every subscriber, or those of the audience, that the list of tools has changed. Never rejects. */
  notifyToolsChanged(audience?: Audience): Promise<void> {
    return this.#runtime.announce(TOOLS_CHANGED, readAudience(audience));
  }

  /** Tells every subscriber, or those of the audience, that the list of prompts has changed. Never rejects. */
  notifyPromptsChanged(audience?: Audience): Promise<void> {
    return this.#runtime.announce(PROMPTS_CHANGED, readAudience(audience));
  }

  /** Tells every subscriber, or those of the audience, that the list of resources has changed. Never rejects. */
  notifyResourcesChanged(audience?: Audience): Promise<void> {
    return this.#runtime.announce(RESOURCES_CHANGED, readAudience(audience));
  }

  /** Tells all who watch this URI, or those of the audience, to read it again. Never rejects. */
  notifyResourceUpdated(uri: string, audience?: Audience): Promise<void> {
    return this.#runtime.announce(resourceUpdated(uri), readAudience(audience));
  }

  /** Tells the legacy client that was sent to a URL under this id that the visit is over. Never rejects. */
  notifyElicitComplete(elicitationId: string): Promise<void> {
    return this.#runtime.completeElicitation(elicitationId);
  }

  /** Adds middleware, which wraps every call, and under `replay` every round. The first added is outermost. */
  use(middleware: Middleware<Lifespan>): this {
    if (typeof middleware !== 'function') throw new TypeError('use takes a function: (ctx, next) => next()');
    this.#runtime.middleware.push(middleware as Middleware);
    return this;
  }

  /** Connects the backend and runs the lifespan now, so that a failure shows before `listen`. Optional. */
  start(): Promise<void> {
    return this.#runtime.lifecycle.start();
  }

  /** Drains every mount, then ends the lifespan. `drainMs` overrides each mount's own. */
  async close({ drainMs }: { drainMs?: number } = {}): Promise<void> {
    await this.#runtime.lifecycle.close(
      drainMs === undefined ? undefined : wholeNumber('drainMs', drainMs, 0, 0),
    );
  }
}
