import type { Catalog } from '../catalog/catalog.js';
import type { Entry, Section } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import type { MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { Frame } from '../call/frame.js';
import { invalidParams, ToolError } from '../protocol/errors.js';
import { stringParam } from '../protocol/params.js';
import type { JsonObject } from '../support/json.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { serveEntry } from './included.js';
import { Listing, type ListSettings } from './listing.js';

export interface ToolSettings extends ListSettings {
  readonly unknownTool: 'result' | 'error';
}

/** An extension's ways into the tools of a server. */
export interface ToolHooks {
  /** Whether `tools/list` shows a tool. One that it leaves out can still be called. */
  listsTool?(tool: Entry<Tool>): boolean;
  /** Runs before the middleware, and may point `frame.request` at another tool. */
  redirectToolCall?(frame: Frame): MaybePromise<void>;
  /** Gives what runs in place of the handler once the arguments and dependencies are ready, or nothing. */
  aroundToolCall?(tool: Entry<Tool>, frame: Frame): (() => MaybePromise<JsonObject>) | undefined;
}

/** Some clients read only the first page, and would miss the other tools without a word. */
const TOOLS_PER_PAGE = 1000;

/** Checks a call and runs its tool, inside the servers that include it. With `wasAdmitted`, scopes are not checked. */
export function runTool(
  entry: Entry<Tool>,
  outer: Frame,
  hooks: readonly ToolHooks[],
  wasAdmitted = false,
): MaybePromise<MethodResult> {
  outer.tool = entry;
  return serveEntry(entry, outer, (frame) => {
    const { item, namespace } = entry;
    if (!wasAdmitted) item.admit(frame.call.exchange);
    let proceed: (() => MaybePromise<JsonObject>) | undefined;
    for (const hook of hooks) proceed ??= hook.aroundToolCall?.(entry, frame);
    // A stored task may have keys that were dropped, and not refused, when it was accepted.
    const rules = wasAdmitted
      ? { ...namespace.argumentRules, ignoreArguments: 'all' as const }
      : namespace.argumentRules;
    return andThen(item.prepare(frame, rules), proceed ?? (() => item.run(frame)));
  });
}

/** Serves `tools/list` and `tools/call`. */
export class ToolMethods {
  readonly list: Method = {
    isCacheable: true,
    serve: (frame) => this.#listingFor(frame).page(this.#catalog.viewOf(frame), frame),
  };
  readonly call: Method = {
    targetParam: 'name',
    prepare: (frame) => this.#prepare(frame, 0),
    timeoutMs: ({ tool }) => {
      const entry = tool as Entry<Tool> | undefined;
      return entry?.item.timeoutMs ?? (entry ?? this.#catalog).namespace.timeoutMs;
    },
    serve: (frame) => this.#call(frame),
  };
  readonly #catalog: Catalog;
  readonly #settings: ToolSettings;
  readonly #hooks: readonly ToolHooks[];
  readonly #redirects: readonly ToolHooks[];
  readonly #listings: readonly [plain: Listing<Tool>, wrapped: Listing<Tool>];

  constructor(catalog: Catalog, settings: ToolSettings, hooks: readonly ToolHooks[]) {
    this.#catalog = catalog;
    this.#settings = settings;
    this.#hooks = hooks;
    this.#redirects = hooks.filter((hook) => hook.redirectToolCall);
    const entriesOf = ({ tools }: Section): Entry<Tool>[] =>
      [...tools.values()].filter((tool) => hooks.every((hook) => hook.listsTool?.(tool) ?? true));
    const kind = { field: 'tools', defaultPageSize: TOOLS_PER_PAGE, entriesOf };
    this.#listings = [
      new Listing(kind, settings),
      new Listing({ ...kind, needsObjectOutput: true }, settings),
    ];
  }

  #listingFor({ needsObjectOutput }: Frame): Listing<Tool> {
    return this.#listings[needsObjectOutput ? 1 : 0];
  }

  /** Finds the tool for the middleware. A failure is left for `#call`, so that the middleware sees it. */
  #prepare(frame: Frame, index: number): MaybePromise<void> {
    const hook = this.#redirects[index];
    if (hook) return andThen(hook.redirectToolCall!(frame), () => this.#prepare(frame, index + 1));
    try {
      const found = this.#find(frame);
      if (isPromise(found))
        return found.then(
          (entry) => void (frame.tool = entry),
          () => {},
        );
      frame.tool = found;
    } catch {}
  }

  #call(frame: Frame): MaybePromise<MethodResult> {
    const prepared = frame.tool as Entry<Tool> | undefined;
    if (prepared && this.#isStillMeant(prepared, frame)) return runTool(prepared, frame, this.#hooks);
    return andThen(this.#find(frame), (entry) => {
      if (entry) return runTool(entry, frame, this.#hooks);
      const message = `Unknown tool: ${String(frame.request.params.name).slice(0, 256)}`;
      throw this.#settings.unknownTool === 'error' ? invalidParams(message) : new ToolError(message);
    });
  }

  /**
   * Middleware may have renamed the call, or changed what is registered. A source's tool is not looked up again,
   * since a slower source may have loaded a namesake that the middleware has not seen.
   */
  #isStillMeant({ name, sourceId }: Entry<Tool>, { request }: Frame): boolean {
    if (this.#catalog.server.middleware.length === 0) return true;
    return (
      sourceId !== undefined &&
      name === request.params.name &&
      !this.#catalog.snapshot.registered.tools.has(name)
    );
  }

  #find(frame: Frame): MaybePromise<Entry<Tool> | undefined> {
    const name = stringParam(frame.request.params, 'name');
    const { auth, peer } = frame.call;
    const client = frame.isDirect ? peer.capabilities : undefined;
    return this.#catalog.viewOf(frame).tool(name, auth, client);
  }
}
