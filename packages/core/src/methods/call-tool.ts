import type { Catalog } from '../catalog/catalog.js';
import type { Namespace } from '../catalog/namespace.js';
import type { Entry } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import type { CatalogView } from '../catalog/view.js';
import type { Place } from '../call/context.js';
import { NestedFrame } from '../call/inner-frame.js';
import type { MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { Frame } from '../call/frame.js';
import { describeFailure, timeoutOf } from '../call/failures.js';
import { runMiddleware } from '../call/middleware.js';
import { isSuspension } from '../call/asking/suspension.js';
import { McpError, UsageError } from '../protocol/errors.js';
import type { CallToolResult } from '../protocol/types.js';
import { digest } from '../support/digest.js';
import { isObject } from '../support/json.js';
import { startTimer } from '../support/timers.js';
import { CycleError, enterCall } from './cycles.js';

export interface CallToolParts {
  readonly catalog: Catalog;
  /** The method that serves a client's `tools/call`. */
  readonly method: Method;
  readonly exposeErrors: boolean;
}

/** Serves `ctx.callTool`: runs a tool as a step of the caller's round. */
export async function callTool(
  parts: CallToolParts,
  name: string,
  given: unknown,
  outer: Frame,
  from: Place,
): Promise<CallToolResult> {
  if (typeof name !== 'string' || !isObject(given ?? {})) {
    throw new UsageError(
      "ctx.callTool takes a name and an object of arguments, as in ctx.callTool('find', { id }).",
    );
  }
  // The tool gets its arguments as a client would send them.
  const args: unknown = JSON.parse(JSON.stringify(given ?? {}));
  const key = outer.replay.keyOfCall(digest([from.owner.prefix, name, args]), from);

  async function run(): Promise<MethodResult> {
    const view = parts.catalog.viewOf(outer).renewed();
    const served = await servedName(view, name, from.owner as Namespace);
    const call = { name: served, digest: digest([served, args]) };
    const frame = new NestedFrame(outer, from, key, call, args);
    frame.view = view;
    const leave = enterCall(outer, call);
    try {
      return await runNested(parts, frame);
    } catch (error) {
      if (
        error instanceof McpError ||
        error instanceof CycleError ||
        isSuspension(error) ||
        outer.call.outcome
      )
        throw error;
      return describeFailure(error, frame.request, outer.call.exchange, parts.exposeErrors) as CallToolResult;
    } finally {
      leave?.();
    }
  }
  return (await outer.step(key, run, from, true)) as CallToolResult;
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

async function runNested({ catalog, method }: CallToolParts, frame: NestedFrame): Promise<MethodResult> {
  await method.prepare?.(frame);
  const running = frame.run(() => runMiddleware(catalog.server.middleware, method.serve, frame));
  // A server's default is meant for clients that wait, so in the background only the tool's own limit applies.
  const timeoutMs = frame.call.isInBackground
    ? (frame.tool as Entry<Tool> | undefined)?.item.timeoutMs
    : method.timeoutMs?.(frame);
  if (timeoutMs === undefined) return running;
  return new Promise((resolve, reject) => {
    const timer = startTimer(timeoutMs, () => {
      const { result, reason } = timeoutOf(frame.request, timeoutMs);
      resolve(result);
      frame.abort(reason);
    });
    void running.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
