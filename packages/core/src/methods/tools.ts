import type { Catalog } from '../catalog/catalog.js';
import type { Entry, Section } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import { Suspension } from '../call/asking/suspension.js';
import type { MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { OAuthTerms } from '../call/exchange.js';
import type { Frame, Services } from '../call/frame.js';
import { invalidParams } from '../protocol/errors.js';
import { stringParam } from '../protocol/params.js';
import type { CallToolResult } from '../protocol/types.js';
import type { JsonObject } from '../support/json.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { confirm } from './confirm.js';
import { serveEntry } from './included.js';
import { Listing, type ListSettings } from './listing.js';
import { reportFrame } from './on-call.js';
import { withSecuritySchemes } from './security-schemes.js';

export interface ToolSettings extends ListSettings {
  readonly unknownTool: 'result' | 'error';
}

/** An extension's ways into the tools of a server. */
export interface ToolHooks {
  /** Whether `tools/list` shows a tool. One that it leaves out can still be called. */
  listsTool?(tool: Entry<Tool>): boolean;
  /** Runs before the middleware, and may point `frame.request` at another tool. */
  redirectToolCall?(frame: Frame): MaybePromise<void>;
  /**
   * Runs once for each call that a client starts, after any redirect and before the middleware, and throws to refuse
   * it. Later rounds, nested calls and runs in the background do not pass it. `frame.tool` is set if the tool exists.
   */
  admitToolCall?(frame: Frame): MaybePromise<void>;
  /** Whether the call may go on elsewhere, which needs the answers and steps of its middleware and resolvers. */
  keepsJournal?(tool: Entry<Tool>, frame: Frame): boolean;
  /** Gives what runs in place of the handler once the arguments and dependencies are ready, if anything does. */
  aroundToolCall?(tool: Entry<Tool>, frame: Frame): (() => MaybePromise<JsonObject>) | undefined;
  /**
   * Gives what the client gets in place of a tool's result, which has passed all middleware. It also runs for the
   * result of a run in the background, and never for that of `ctx.callTool`.
   */
  finishToolCall?(result: CallToolResult, tool: Entry<Tool>, frame: Frame): MaybePromise<CallToolResult>;
}

/** Some clients read only the first page, and would miss the other tools without a word. */
const TOOLS_PER_PAGE = 1000;

/** Checks a call and runs its tool. The frame is inside the servers that include it. */
function runTool(entry: Entry<Tool>, frame: Frame, hooks: readonly ToolHooks[]): MaybePromise<MethodResult> {
  const { item, namespace } = entry;
  item.admit(frame.call.caller);
  let proceed: (() => MaybePromise<JsonObject>) | undefined;
  for (const hook of hooks) proceed ??= hook.aroundToolCall?.(entry, frame);
  const preparing = item.prepare(frame, namespace.argumentRules);
  return preparing || item.confirm || proceed
    ? runWhenReady(item, frame, preparing, proceed)
    : item.run(frame);
}

async function runWhenReady(
  tool: Tool,
  frame: Frame,
  preparing: MaybePromise<void>,
  proceed: (() => MaybePromise<JsonObject>) | undefined,
): Promise<MethodResult> {
  await preparing;
  if (tool.confirm) await confirm(tool, frame);
  if (frame.abortReason) throw frame.abortReason;
  if (!proceed) return tool.run(frame);
  // Middleware may have caught the throw that ended its round, and nothing could undo what an extension starts.
  if (frame.call.isSuspended) throw new Suspension();
  return proceed();
}

/** Joins the hooks `finishToolCall`, or gives `undefined` if there is none. */
export function finisherOf(hooks: readonly ToolHooks[]): Services['finishToolCall'] {
  const finishers = hooks.filter((hook) => hook.finishToolCall);
  if (finishers.length === 0) return undefined;
  return (served, frame) => {
    // A reply that names a task has no content.
    if (!Array.isArray((served as JsonObject).content)) return served;
    let result: MaybePromise<CallToolResult> = served as CallToolResult;
    for (const hook of finishers)
      result = andThen(result, (each) => hook.finishToolCall!(each, frame.tool as Entry<Tool>, frame));
    return result;
  };
}

/** Serves `tools/list` and `tools/call`. */
export class ToolMethods {
  readonly list: Method = {
    isCacheable: true,
    serve: (frame) => this.#listingFor(frame).page(this.#catalog.viewOf(frame), frame),
  };
  readonly call: Method = {
    targetParam: 'name',
    prepare: (frame) =>
      this.#admitters.length > 0 && frame.isNewCall ? this.#admit(frame) : this.#prepare(frame, 0),
    timeoutMs: ({ tool }) => {
      const entry = tool as Entry<Tool> | undefined;
      return entry?.item.timeoutMs ?? (entry ?? this.#catalog).namespace.timeoutMs;
    },
    keepsJournal: (frame) =>
      frame.tool !== undefined &&
      this.#hooks.some((hook) => hook.keepsJournal?.(frame.tool as Entry<Tool>, frame)),
    authorize: (frame) => this.#authorize(frame),
    serve: this.#call.bind(this),
    onEnd: (frame, ending, outcome) => reportFrame(this.#catalog.namespace, frame, ending, outcome),
  };
  readonly #catalog: Catalog;
  readonly #settings: ToolSettings;
  readonly #hooks: readonly ToolHooks[];
  readonly #redirects: readonly ToolHooks[];
  readonly #admitters: readonly ToolHooks[];
  /** By the terms of the mount, which each tool's entry repeats. */
  readonly #listings = new Map<
    OAuthTerms | undefined,
    readonly [plain: Listing<Tool>, wrapped: Listing<Tool>]
  >();

  constructor(catalog: Catalog, settings: ToolSettings, hooks: readonly ToolHooks[]) {
    this.#catalog = catalog;
    this.#settings = settings;
    this.#hooks = hooks;
    this.#redirects = hooks.filter((hook) => hook.redirectToolCall);
    this.#admitters = hooks.filter((hook) => hook.admitToolCall);
  }

  #listingFor({ needsObjectOutput, call }: Frame): Listing<Tool> {
    const { oauth } = call.exchange;
    if (!this.#listings.has(oauth))
      this.#listings.set(oauth, [this.#newListing(false, oauth), this.#newListing(true, oauth)]);
    return this.#listings.get(oauth)![needsObjectOutput ? 1 : 0];
  }

  #newListing(needsObjectOutput: boolean, oauth: OAuthTerms | undefined): Listing<Tool> {
    const entriesOf = ({ tools }: Section): Entry<Tool>[] =>
      [...tools.values()].filter((tool) => this.#hooks.every((hook) => hook.listsTool?.(tool) ?? true));
    const toJson = (entry: Entry<Tool>): string => {
      const json = entry.listing(needsObjectOutput);
      return oauth ? withSecuritySchemes(json, entry.item, oauth) : json;
    };
    return new Listing(
      { field: 'tools', defaultPageSize: TOOLS_PER_PAGE, entriesOf, toJson },
      this.#settings,
    );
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

  async #admit(frame: Frame): Promise<void> {
    const preparing = this.#prepare(frame, 0);
    if (preparing) await preparing;
    for (const hook of this.#admitters) await hook.admitToolCall!(frame);
  }

  #call(frame: Frame): MaybePromise<MethodResult> {
    const prepared = frame.tool as Entry<Tool> | undefined;
    const found = prepared && this.#isStillMeant(prepared, frame) ? prepared : this.#require(frame);
    if (isPromise(found)) return found.then((entry) => this.#enter(entry, frame));
    // The usual tool is the mounted server's own, and this spares it a closure and a stack frame.
    return found.namespace.parent
      ? this.#enter(found, frame)
      : runTool((frame.tool = found), frame, this.#hooks);
  }

  #enter(entry: Entry<Tool>, frame: Frame): MaybePromise<MethodResult> {
    frame.tool = entry;
    return serveEntry(entry, frame, (inner) => runTool(entry, inner, this.#hooks));
  }

  /** What is checked of a new call before its arguments are read. */
  #authorize(frame: Frame): MaybePromise<void> {
    return andThen(this.#prepare(frame, 0), () =>
      andThen((frame.tool as Entry<Tool> | undefined) ?? this.#require(frame), ({ item }) => {
        item.admit(frame.call.caller);
        item.checkMirrors(frame);
      }),
    );
  }

  #require(frame: Frame): MaybePromise<Entry<Tool>> {
    return andThen(this.#find(frame), (entry) => {
      if (entry) return entry;
      const refusal = frame.refuse(
        'denied',
        `Unknown tool: ${String(frame.request.params.name).slice(0, 256)}`,
      );
      throw this.#settings.unknownTool === 'error' ? invalidParams(refusal.message) : refusal;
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
    return this.#catalog.viewOf(frame).tool(name, frame.call.auth);
  }
}
