import { entriesFor, type Auth, type Entry, type Section, type Tool } from '#core';
import { Index, score } from './ranking.js';
import { factsOf, frequenciesOf } from './tool-facts.js';

/** The three tools that search adds, of every server, since one server may include another that has them. */
export const searchTools = new WeakSet<Tool>();

const indexes = new WeakMap<Section, Index<Entry<Tool>>>();

export function isFindable(entry: Entry<Tool>): boolean {
  return !searchTools.has(entry.item) && !factsOf(entry).isAppOnly;
}

function indexOf(section: Section): Index<Entry<Tool>> {
  if (!indexes.has(section))
    indexes.set(section, new Index([...section.tools.values()].filter(isFindable), frequenciesOf));
  return indexes.get(section)!;
}

/** The best of the tools that a caller may see. One whose name is the query comes first. */
export function findTools(
  query: string,
  limit: number,
  sections: readonly Section[],
  auth: Auth | null,
): Entry<Tool>[] {
  const visible = new Set(entriesFor(sections, ({ tools }) => tools.values(), auth));
  const scores = score(query, sections.map(indexOf), visible);
  for (const { tools } of sections) {
    const named = tools.get(query.trim());
    if (named && visible.has(named) && isFindable(named)) scores.set(named, Infinity);
  }
  // Sorting only the numbers spares a comparison function for each of the many weak matches.
  const least = Float64Array.from(scores.values()).sort().at(-limit) ?? 0;
  return [...scores.keys()]
    .filter((entry) => scores.get(entry)! >= least)
    .sort((one, other) => scores.get(other)! - scores.get(one)!)
    .slice(0, limit);
}
