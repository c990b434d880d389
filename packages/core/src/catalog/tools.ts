import type { Replicas } from '../backend/replicas.js';
import type { Call } from '../context/call.js';
import { Cacheable } from '../context/method-result.js';
import type { Round } from '../context/round.js';
import { invalidParams, ToolError } from '../protocol/errors.js';
import { stringParam } from '../protocol/params.js';
import { quote, type JsonObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { Listing, type ListSettings } from './listing.js';
import { Registry } from './registry.js';
import { Switches } from './switches.js';
import type { Tool } from './tool.js';

export interface ToolSettings extends ListSettings {
  readonly unknownTool: 'result' | 'error';
  readonly lenientArguments: boolean;
}

/** An extension's way around a tool call. */
export interface ToolCallHook {
  /** Gives what runs in place of the handler once the arguments and dependencies are ready, or nothing. */
  aroundToolCall?(tool: Tool, round: Round): (() => MaybePromise<JsonObject>) | undefined;
}

/** The server's tools, and the methods that serve them. */
export class Tools extends Registry<Tool> {
  readonly switches: Switches;
  readonly #settings: ToolSettings;
  readonly #listing: Listing<Tool>;
  readonly #wrappedListing: Listing<Tool>;

  constructor(settings: ToolSettings, replicas: Replicas, log: Logger) {
    super();
    this.#settings = settings;
    this.switches = new Switches(replicas, log, () => this.changed());
    const enabled = (): Tool[] => [...this.items.values()].filter((tool) => this.#isEnabled(tool));
    this.#listing = new Listing('tools', settings, enabled);
    this.#wrappedListing = new Listing('tools', settings, enabled, (tool) => tool.wrappedListing);
  }

  protected changed(): void {
    this.#listing.invalidate();
    this.#wrappedListing.invalidate();
  }

  async setEnabled(name: string, enabled: boolean): Promise<void> {
    if (!this.items.has(name)) {
      throw new Error(`There is no tool ${quote(name)} to switch. Register it first, with enabled: false.`);
    }
    await this.switches.set(name, enabled);
  }

  list(call: Call): MaybePromise<Cacheable> {
    const listing = call.peer.needsObjectOutput ? this.#wrappedListing : this.#listing;
    return listing.page(call);
  }

  call(round: Round, hooks: readonly ToolCallHook[]): MaybePromise<JsonObject> {
    const tool = this.#find(round.call);
    let proceed: (() => MaybePromise<JsonObject>) | undefined;
    for (const hook of hooks) proceed ??= hook.aroundToolCall?.(tool, round);
    return andThen(tool.prepare(round, this.#settings.lenientArguments), proceed ?? (() => tool.run(round)));
  }

  #find({ request, auth }: Call): Tool {
    const name = stringParam(request.params, 'name');
    const tool = this.visible(name, auth);
    if (!tool || !this.#isEnabled(tool)) throw this.#unknown(name);
    return tool;
  }

  #unknown(name: string): Error {
    const message = `Unknown tool: ${name.slice(0, 256)}`;
    return this.#settings.unknownTool === 'error' ? invalidParams(message) : new ToolError(message);
  }

  #isEnabled(tool: Tool): boolean {
    return this.switches.isEnabled(tool.name) ?? tool.isEnabledByDefault;
  }
}
