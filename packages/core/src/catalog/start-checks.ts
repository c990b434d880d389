import type { Catalog } from './catalog.js';
import type { Definition } from './define.js';

const checks = new WeakMap<object, () => void>();

/** Has a server run `check` as it starts, if it has the tool by then. A throw stops the start. */
export function checkAtStart(tool: Definition<'tool'>, check: () => void): void {
  checks.set(tool, check);
}

export function runStartChecks(catalog: Catalog): void {
  for (const { item } of catalog.snapshot.registered.tools.values()) checks.get(item)?.();
}
