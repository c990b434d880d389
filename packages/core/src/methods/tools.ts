import type { Catalog } from '../catalog/catalog.js';
import type { Entry } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import { Suspension } from '../call/asking/suspension.js';
import type { MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { Frame, Services } from '../call/frame.js';
import { invalidParams } from '../protocol/errors.js';
import { stringParam } from '../protocol/params.js';
import type { CallToolResult } from '../protocol/types.js';
import type { JsonObject } from '../support/json.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { confirm } from './confirm.js';
import { serveEntry } from './included.js';
import type { ListSettings } from './listing.js';
import { reportFrame } from './on-call.js';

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
    // A reply from `aroundToolCall` may have no content.
    if (!Array.isArray((served as JsonObject).content)) return served;
    let result: MaybePromise<CallToolResult> = served as CallToolResult;
    for (const hook of finishers)
      result = andThen(result, (each) => hook.finishToolCall!(each, toolOf(frame)!, frame));
    return result;
  };
}

/** `tools/call`, for a client and for `ctx.callTool`. */
export function toolCallMethod(
  catalog: Catalog,
  settings: ToolSettings,
  hooks: readonly ToolHooks[],
): Method {
  const redirects = hooks.filter((hook) => hook.redirectToolCall);
  const admitters = hooks.filter((hook) => hook.admitToolCall);

  function find(frame: Frame): MaybePromise<Entry<Tool> | undefined> {
    return catalog.viewOf(frame).tool(stringParam(frame.request.params, 'name'), frame.call.auth);
  }

  function findOrRefuse(frame: Frame): MaybePromise<Entry<Tool>> {
    return andThen(find(frame), (entry) => {
      if (entry) return entry;
      const refusal = frame.refuse(
        'denied',
        `Unknown tool: ${String(frame.request.params.name).slice(0, 256)}`,
      );
      throw settings.unknownTool === 'error' ? invalidParams(refusal.message) : refusal;
    });
  }

  /** Finds the tool for the middleware. A failure is left for `serve`, so that the middleware sees it. */
  function findEarly(frame: Frame, redirected = 0): MaybePromise<void> {
    const hook = redirects[redirected];
    if (hook) return andThen(hook.redirectToolCall!(frame), () => findEarly(frame, redirected + 1));
    try {
      const found = find(frame);
      if (isPromise(found)) return found.then((entry) => void (frame.tool = entry)).catch(() => {});
      frame.tool = found;
    } catch {}
  }

  async function admit(frame: Frame): Promise<void> {
    const finding = findEarly(frame);
    if (finding) await finding;
    for (const hook of admitters) await hook.admitToolCall!(frame);
  }

  /**
   * Middleware may have renamed the call, or changed what is registered. A source's tool is not looked up again,
   * since a slower source may have loaded a namesake that the middleware has not seen.
   */
  function isStillMeant({ name, sourceId }: Entry<Tool>, { request }: Frame): boolean {
    if (catalog.server.middleware.length === 0) return true;
    return (
      sourceId !== undefined && name === request.params.name && !catalog.snapshot.registered.tools.has(name)
    );
  }

  function enter(entry: Entry<Tool>, frame: Frame): MaybePromise<MethodResult> {
    frame.tool = entry;
    return serveEntry(entry, frame, (inner) => runTool(entry, inner, hooks));
  }

  return {
    targetParam: 'name',
    prepare: (frame) => (admitters.length > 0 && frame.isNewCall ? admit(frame) : findEarly(frame)),
    serve(frame) {
      const early = toolOf(frame);
      const found = early && isStillMeant(early, frame) ? early : findOrRefuse(frame);
      if (isPromise(found)) return found.then((entry) => enter(entry, frame));
      // The usual tool is the mounted server's own, and this spares it a closure and a stack frame.
      return found.namespace.parent ? enter(found, frame) : runTool((frame.tool = found), frame, hooks);
    },
    authorize: (frame) =>
      andThen(findEarly(frame), () =>
        andThen(toolOf(frame) ?? findOrRefuse(frame), ({ item }) => {
          item.admit(frame.call.caller);
          item.checkMirrors(frame);
        }),
      ),
    timeoutMs(frame) {
      const tool = toolOf(frame);
      // A server's default is meant for clients that wait, so in the background only the tool's own limit applies.
      return (
        tool?.item.timeoutMs ??
        (frame.call.isInBackground ? undefined : (tool ?? catalog).namespace.timeoutMs)
      );
    },
    keepsJournal: (frame) => !!frame.tool && hooks.some((hook) => hook.keepsJournal?.(toolOf(frame)!, frame)),
    onEnd: (frame, ending, outcome) => reportFrame(catalog.namespace, frame, ending, outcome),
  };
}

function toolOf({ tool }: Frame): Entry<Tool> | undefined {
  return tool as Entry<Tool> | undefined;
}
