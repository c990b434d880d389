import type { Definition } from '../catalog/define.js';
import { Prompt } from '../catalog/prompt.js';
import { Resource } from '../catalog/resource.js';
import { Tool } from '../catalog/tool.js';
import type {
  PromptHandler,
  PromptOptions,
  ResourceHandler,
  ResourceOptions,
  ToolHandler,
  ToolOptions,
} from '../catalog/types.js';
import type { Middleware } from '../dispatch/middleware.js';
import { PROMPTS_CHANGED, RESOURCES_CHANGED, resourceUpdated, TOOLS_CHANGED } from '../protocol/notice.js';
import { checkOptionTypes } from '../protocol/option-types.js';
import type { Schema } from '../schema/types.js';
import { isObject } from '../support/json.js';
import { checkOptionNames, wholeNumber } from '../support/options.js';
import { TASK_SERVER_OPTIONS } from '../tasks/tasks-extension.js';
import type { LifespanSteps } from './lifespan.js';
import type { BaseOptions } from './options.js';
import { Runtime } from './runtime.js';

/** The options of `new McpServer`. Only `name` is required. */
export interface McpServerOptions<Lifespan = unknown> extends BaseOptions {
  /**
   * Sets up what handlers share, yields it, and cleans up. It starts with the first mount and ends
   * with the last. Default: yields `{}`.
   */
  lifespan?: (server: McpServer) => LifespanSteps<Lifespan>;
}

const OPTIONS: readonly (keyof McpServerOptions)[] = [
  'name',
  'version',
  'title',
  'description',
  'websiteUrl',
  'instructions',
  'icons',
  'lifespan',
  'logger',
  'exposeErrors',
  'unknownTool',
  'lenientArguments',
  'cache',
  'pageSize',
  'secrets',
  'sessionTtlMs',
  'requestStateTtlMs',
  'maxRounds',
  'backend',
  'extensions',
  ...TASK_SERVER_OPTIONS,
];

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
      checkOptionNames('McpServer', options, OPTIONS);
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
    this.#runtime.catalog.tools.register(new Tool(name, options as never, handler as never));
    return this;
  }

  /** Registers a resource, or an RFC 6570 template of many. Throws if it has a mistake, or its URI is taken. */
  resource<Uri extends string>(
    uriOrTemplate: Uri,
    options: ResourceOptions<Uri, Lifespan>,
    handler: ResourceHandler<Uri, Lifespan>,
  ): this {
    this.#runtime.catalog.resources.register(new Resource(uriOrTemplate, options as never, handler as never));
    return this;
  }

  /** Registers a prompt. Throws if it has a mistake, or its name is taken. */
  prompt<Input extends Schema | undefined = undefined>(
    name: string,
    options: PromptOptions<Input, Lifespan>,
    handler: PromptHandler<Input, Lifespan>,
  ): this {
    this.#runtime.catalog.prompts.register(new Prompt(name, options as never, handler as never));
    return this;
  }

  /** Adds a tool to this process's catalog, in place of a namesake. Announces nothing. */
  addTool(definition: Definition<'tool', Lifespan>): this {
    this.#runtime.catalog.tools.replace(unwrap(definition, Tool, 'defineTool'));
    return this;
  }

  /** Adds a resource to this process's catalog, in place of a namesake. Announces nothing. */
  addResource(definition: Definition<'resource', Lifespan>): this {
    this.#runtime.catalog.resources.replace(unwrap(definition, Resource, 'defineResource'));
    return this;
  }

  /** Adds a prompt to this process's catalog, in place of a namesake. Announces nothing. */
  addPrompt(definition: Definition<'prompt', Lifespan>): this {
    this.#runtime.catalog.prompts.replace(unwrap(definition, Prompt, 'definePrompt'));
    return this;
  }

  /** Removes a tool from this process's catalog, and says whether it was there. Announces nothing. */
  removeTool(name: string): boolean {
    return this.#runtime.catalog.tools.remove(name);
  }

  /** Removes a resource from this process's catalog, and says whether it was there. Announces nothing. */
  removeResource(uriOrTemplate: string): boolean {
    return this.#runtime.catalog.resources.remove(uriOrTemplate);
  }

  /** Removes a prompt from this process's catalog, and says whether it was there. Announces nothing. */
  removePrompt(name: string): boolean {
    return this.#runtime.catalog.prompts.remove(name);
  }

  /** Switches a registered tool on for every replica, durably, and then announces it. */
  async enableTool(name: string): Promise<void> {
    await this.#runtime.catalog.tools.setEnabled(name, true);
    await this.notifyToolsChanged();
  }

  /** Switches a registered tool off for every replica, durably, and then announces it. */
  async disableTool(name: string): Promise<void> {
    await this.#runtime.catalog.tools.setEnabled(name, false);
    await this.notifyToolsChanged();
  }

  /** Tells every subscriber, on every replica, that the list of tools has changed. Never rejects. */
  notifyToolsChanged(): Promise<void> {
    return this.#runtime.announce(TOOLS_CHANGED);
  }

  /** Tells every subscriber, on every replica, that the list of prompts has changed. Never rejects. */
  notifyPromptsChanged(): Promise<void> {
    return this.#runtime.announce(PROMPTS_CHANGED);
  }

  /** Tells every subscriber, on every replica, that the list of resources has changed. Never rejects. */
  notifyResourcesChanged(): Promise<void> {
    return this.#runtime.announce(RESOURCES_CHANGED);
  }

  /** Tells all who watch this URI, on every replica, to read it again. Never rejects. */
  notifyResourceUpdated(uri: string): Promise<void> {
    return this.#runtime.announce(resourceUpdated(uri));
  }

  /** Tells the legacy client that was sent to a URL under this id that the visit is over. Never rejects. */
  notifyElicitComplete(elicitationId: string): Promise<void> {
    return this.#runtime.completeElicitation(elicitationId);
  }

  /** Adds middleware, which runs for every request and every round. The first added is outermost. */
  use(middleware: Middleware<Lifespan>): this {
    if (typeof middleware !== 'function') throw new TypeError('use takes a function: (ctx, next) => next()');
    this.#runtime.middleware.push(middleware as Middleware);
    return this;
  }

  /** Connects the backend and runs the lifespan now, so that a failure shows before `listen`. Optional. */
  start(): Promise<void> {
    return this.#runtime.lifecycle.start();
  }

  /** Drains every mount, then ends the lifespan. `drainMs` goes before each mount's own. */
  async close({ drainMs }: { drainMs?: number } = {}): Promise<void> {
    await this.#runtime.lifecycle.close(
      drainMs === undefined ? undefined : wholeNumber('drainMs', drainMs, 0, 0),
    );
  }
}
