import {
  InsufficientScopeError,
  type Entry,
  type ExtensionHost,
  type Frame,
  type JsonObject,
  type Tool,
} from '#core';
import type { Link } from './links.js';
import { Problem } from './problems.js';

/**
 * Checks that the link's caller still has their grant, and may still use its tool and resource. Gives a frame
 * of that caller, whose call must be cancelled once the link has been served.
 */
export async function admit(host: ExtensionHost, link: Link): Promise<Frame> {
  const caller = await host.callers.recheck(link.caller);
  if (!caller) throw new Problem('denied');
  const { target, requestId: id } = link;
  const view = host.catalog.viewFor(caller.auth);
  const tool = link.tool && (await view.tool(link.tool.name, caller.auth));
  // A namesake from another source is another tool.
  if (link.tool && (!tool || tool.sourceId !== link.tool.sourceId)) throw new Problem('denied');
  const entry = target.kind === 'resource' ? (await view.resource(target.uri, caller.auth))?.entry : tool;
  if (!entry) throw new Problem('denied');
  try {
    tool?.checkAccess(caller);
    entry.checkAccess(caller);
  } catch (error) {
    throw error instanceof InsufficientScopeError ? new Problem('denied') : error;
  }

  const [method, params] =
    target.kind === 'resource'
      ? ['resources/read', { uri: target.uri }]
      : ['tools/call', { name: entry.name, arguments: target.arguments }];
  const request = { kind: 'request', id, method, params, meta: {} } as const;
  const frame = host.createFrame(request, link.client, { ...caller, request: null });
  if (!tool) return frame;
  // The middleware of the tool's servers ran when the link was made.
  await tool.namespace.server.lifespan.starting;
  return Object.assign(frame, { tool, owner: tool.namespace });
}

/** The tool of a link to a route. */
export function toolOf(frame: Frame): Entry<Tool> {
  return frame.tool as Entry<Tool>;
}

/** Validates the link's arguments, and resolves its tool's `deps`, which the route's `headers` and `result` may read. */
export async function argumentsOf(frame: Frame): Promise<JsonObject> {
  const { item, namespace } = toolOf(frame);
  await item.prepare(frame, namespace.argumentRules);
  return frame.args as JsonObject;
}
