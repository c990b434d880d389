import { frameOf, type Context, type ExtensionHost } from '#core';

const pagingServers = new WeakSet<object>();

export function addPagingServer({ catalog }: ExtensionHost): void {
  pagingServers.add(catalog.namespace);
}

/** Whether the mounted server of this call has `resultPages`. */
export function hasResultPages(ctx: Context): boolean {
  return pagingServers.has(frameOf(ctx).services.owner);
}
