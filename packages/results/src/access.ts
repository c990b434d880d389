import { callerKey, isOwner, type CatalogView, type Entry, type Frame, type Tool } from '#core';
import type { Claim } from './page-store.js';

export function claimOf({ name, sourceId }: Entry<Tool>, view: CatalogView, { call }: Frame): Claim {
  const source = sourceId === undefined ? undefined : { id: sourceId, key: view.keys()[sourceId] };
  return { caller: callerKey(call.auth), tool: name, source };
}

/** Whether this is the caller of the claim, who still has its tool. Throws if they lack only its scopes. */
export async function mayRead(claim: Claim, view: CatalogView, { call }: Frame): Promise<boolean> {
  const { caller, tool: name, source } = claim;
  if (!isOwner(call.auth, caller) || (source && view.keys()[source.id] !== source.key)) return false;
  const tool = (await view.section(source?.id))?.tool(name, call.auth);
  tool?.item.admit(call.caller);
  return tool !== undefined;
}
