import { quote, type ListedTool } from '#core';
import { schemaBreaks } from './schema-breaks.js';

/** What clients of a tool rely on. */
export type Contract = Pick<ListedTool, 'name' | 'inputSchema' | 'outputSchema'>;

function toolBreaks(before: Contract, now: Contract | undefined): string[] {
  if (!now) return ['it was removed, or is hidden from this caller'];
  const breaks = schemaBreaks(before.inputSchema, now.inputSchema, 'argument');
  if (!before.outputSchema) return breaks;
  if (!now.outputSchema) return [...breaks, 'its output schema was removed'];
  return [...breaks, ...schemaBreaks(before.outputSchema, now.outputSchema, 'output field')];
}

/** Describes each change that can break a client which was written for the locked tools. */
export function breaksOf(locked: readonly Contract[], served: readonly Contract[]): string[] {
  const byName = new Map(served.map((tool) => [tool.name, tool]));
  return locked.flatMap((tool) =>
    toolBreaks(tool, byName.get(tool.name)).map((each) => `Tool ${quote(tool.name)}: ${each}.`),
  );
}
