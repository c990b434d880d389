import { isSuspension } from '../call/asking/suspension.js';
import { limitTime } from '../call/deadline.js';
import { describeFailure } from '../call/failures.js';
import { Frame, type NestedCall } from '../call/frame.js';
import type { MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import { runMiddleware } from '../call/middleware.js';
import { outcomeOfError } from '../call/outcome.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Namespace } from '../catalog/namespace.js';
import type { CatalogView } from '../catalog/view.js';
import { errorResult } from '../protocol/content.js';
import { McpError, UsageError } from '../protocol/errors.js';
import type { CallToolResult } from '../protocol/types.js';
import { digest } from '../support/digest.js';
import { isObject } from '../support/json.js';
import { CycleError, enterCall } from './cycles.js';

export interface CallToolParts {
  readonly catalog: Catalog;
  /** The method that serves a client's `tools/call`. */
  readonly method: Method;
  readonly exposeErrors: boolean;
}

/** Serves `ctx.callTool`: runs a tool, with the middleware, in a frame below its caller's. */
export async function callTool(
  parts: CallToolParts,
  name: string,
  given: unknown,
  from: Frame,
): Promise<CallToolResult> {
  if (typeof name !== 'string' || !isObject(given ?? {})) {
    throw new UsageError(
      "ctx.callTool takes a name and an object of arguments, as in ctx.callTool('find', { id }).",
    );
  }
  // The tool gets its arguments as a client would send them.
  const args: unknown = JSON.parse(JSON.stringify(given ?? {}));
  async function run(key: string): Promise<MethodResult> {
    const view = parts.catalog.viewOf(from).renewed();
    const served = await servedName(view, name, from.owner as Namespace);
    const nested: NestedCall = {
      name: served,
      digest: digest([served, args]),
      key,
      startedAt: Date.now(),
      controller: new AbortController(),
    };
    const frame = new Frame(from.call, from, nested);
    frame.request = { ...from.request, method: 'tools/call', params: { name: served, arguments: args } };
    frame.view = view;
    const leave = enterCall(from, nested);
    return serveNested(parts, frame, nested.controller).finally(leave);
  }
  return (await from.call.asking.nest(digest([from.owner.prefix, name, args]), run, from)) as CallToolResult;
}

/** Gives a result for all that a model would get as one, and tells `onCall`. */
async function serveNested(
  { catalog, method, exposeErrors }: CallToolParts,
  frame: Frame,
  { signal }: AbortController,
): Promise<MethodResult> {
  const { call, request } = frame;
  try {
    await method.prepare?.(frame);
    limitTime(frame, method.timeoutMs?.(frame));
    const result = await new Promise<MethodResult>((resolve, reject) => {
      signal.addEventListener('abort', () => resolve(errorResult((signal.reason as Error).message)));
      call.asking
        .runBranch(frame, () => runMiddleware(catalog.server.middleware, method.serve, frame))
        .then(resolve, reject);
    });
    method.onEnd?.(frame, result, signal.aborted ? 'timeout' : call.abortOutcome);
    return result;
  } catch (error) {
    if (isSuspension(error)) throw error;
    const isRethrown = error instanceof McpError || error instanceof CycleError || call.hasEnded;
    const result = isRethrown ? undefined : describeFailure(error, request, call.exchange, exposeErrors);
    const outcome = call.abortOutcome ?? outcomeOfError(error) ?? frame.outcome ?? 'tool_error';
    method.onEnd?.(frame, result, outcome);
    if (!result) throw error;
    return result as CallToolResult;
  } finally {
    frame.deadline?.clear();
  }
}

/** A tool of an included server does not know its prefix, so a name is looked for in that server first. */
async function servedName(
  view: CatalogView,
  name: string,
  { prefix, path, parent }: Namespace,
): Promise<string> {
  if (!parent) return name;
  if (prefix !== parent.prefix) {
    const isInside = (server: Namespace): boolean => server.path.startsWith(path);
    // One that is hidden or disabled counts too, or the parent's namesake would run in its place.
    const own = await view.find(({ tools }) => tools.get(prefix + name), isInside);
    if (own && isInside(own.namespace)) return own.name;
  }
  return servedName(view, name, parent);
}
