import { uiOf } from '#apps';
import { entriesFor, type Auth, type Entry, type Section, type Tool } from '#core';
import { Index, score } from './ranking.js';
import { termsOf, wordsOf } from './terms.js';
import { frequenciesOf } from './tool-terms.js';

export const DEFAULT_LIMIT = 5;
export const MOST_MATCHES = 100;
/** More than BM25 gives for any query. */
const SAME_WORDS_BONUS = 1e6;
const ALL_WORDS_FACTOR = 1.5;

/** The three tools that search adds, of every server, since one server may include another that has them. */
export const searchTools = new WeakSet<Tool>();

const indexes = new WeakMap<Section, Index<Entry<Tool>>>();

export function isFindable(entry: Entry<Tool>): boolean {
  return !searchTools.has(entry.item) && !uiOf(entry.item).isAppOnly;
}

function indexOf(section: Section): Index<Entry<Tool>> {
  if (!indexes.has(section))
    indexes.set(section, new Index([...section.tools.values()].filter(isFindable), frequenciesOf));
  return indexes.get(section)!;
}

/** Tells an identifier, such as `get_user` or `getUser`, from a plain word. */
const IDENTIFIER = /[_./-]|[a-z][A-Z]/;

/** The tools that a query names. A name that is also a plain word counts only in a query of nothing but names. */
function namedIn(query: string, toolNamed: (name: string) => Entry<Tool> | undefined): Entry<Tool>[] {
  const words = (query.match(/[\w./-]+/g) ?? []).map((word) =>
    toolNamed(word) ? word : word.replace(/\.+$/, ''),
  );
  const isList = words.every((word) => toolNamed(word) || termsOf(word).words.length === 0);
  return [...new Set(words)]
    .filter((word) => isList || IDENTIFIER.test(word))
    .flatMap((word) => toolNamed(word) ?? []);
}

/** Puts first a tool whose name has just the query's words, and raises one whose several words are all among them. */
function favourNames(scores: Map<Entry<Tool>, number>, words: ReadonlySet<string>): void {
  scores.forEach((value, entry) => {
    const { nameWords } = frequenciesOf(entry);
    if (!nameWords.every((word) => words.has(word))) return;
    if (nameWords.length === words.size) scores.set(entry, value + SAME_WORDS_BONUS);
    else if (nameWords.length > 1) scores.set(entry, value * ALL_WORDS_FACTOR);
  });
}

/**
 * The best of the tools that a caller may see, with those that the query names first. Without a `limit` it gives five,
 * or as many as are named.
 */
export function findTools(
  query: string,
  limit: number | undefined,
  sections: readonly Section[],
  auth: Auth | null,
): Entry<Tool>[] {
  const visible = new Set(entriesFor(sections, ({ tools }) => tools.values(), auth));
  const named = namedIn(query, (name) =>
    sections
      .map(({ tools }) => tools.get(name))
      .find((entry) => entry && visible.has(entry) && isFindable(entry)),
  );
  const count = limit ?? Math.min(Math.max(DEFAULT_LIMIT, named.length), MOST_MATCHES);
  const scores = score(query, sections.map(indexOf), visible);
  favourNames(scores, new Set(wordsOf(query)));
  // Sorting only the numbers spares a comparison function for each of the many weak matches.
  const least = Float64Array.from(scores.values()).sort().at(-count) ?? 0;
  const best = [...scores.keys()]
    .filter((entry) => scores.get(entry)! >= least)
    .sort((one, other) => scores.get(other)! - scores.get(one)!);
  return [...new Set([...named, ...best])].slice(0, count);
}
