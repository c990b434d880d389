import {
  hasScopes,
  InsufficientScopeError,
  type Catalog,
  type Entry,
  type Section,
  type StoredCaller,
  type Tool,
} from '#core';

/** What a task keeps of its tool until it expires, so that each request about it can be judged. */
export interface TaskTool {
  readonly name: string;
  readonly sourceId?: string | undefined;
  /** For a replica that lacks the tool, as some do in a deploy. */
  readonly scopes?: readonly string[] | undefined;
}

export function taskToolOf({ name, sourceId, item }: Entry<Tool>): TaskTool {
  return { name, sourceId, scopes: item.scopes.length > 0 ? item.scopes : undefined };
}

/**
 * Judges a caller as a call of the tool would: gives false if it is hidden, and throws if a scope is missing.
 * Disabling or removing a registered tool takes away nobody's access, so its results can still be fetched.
 */
export async function checkAccess(catalog: Catalog, caller: StoredCaller, tool: TaskTool): Promise<boolean> {
  const { auth } = caller;
  const { name, sourceId, scopes = [] } = tool;
  const visibleIn = ({ tools }: Section): Tool | undefined => {
    const item = tools.get(name)?.item;
    return item?.isVisibleTo(auth) ? item : undefined;
  };
  const found = await catalog.viewFor(auth).find(visibleIn, ({ prefix }) => name.startsWith(prefix));
  if (found) {
    found.admit(caller);
    return true;
  }
  const { registered, sources } = catalog.snapshot;
  if (registered.tools.has(name) || sources.some(({ id }) => id === sourceId)) return false;
  if (!hasScopes(auth, scopes)) throw new InsufficientScopeError(scopes);
  return true;
}

/** Whether a caller whose scopes and claims were just renewed may still run the tool. */
export function mayRun(tool: Tool, caller: StoredCaller): boolean {
  return tool.isVisibleTo(caller.auth) && hasScopes(caller.auth, tool.scopesFor(caller));
}
