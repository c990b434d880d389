import { termsOf, type Terms } from './terms.js';

// Okapi BM25, with its usual constants. It is written here because a search library fixes its statistics
// when it builds an index, whereas each caller has other tools: those of its sources, and none that is hidden.
const K1 = 1.2;
const B = 0.75;
const FRAGMENT_WEIGHT = 0.5;

/** How often each term stands in one document. */
export interface Frequencies {
  readonly counts: ReadonlyMap<string, number>;
  readonly length: number;
}

/** The three kinds of terms are kept apart, since the stem of `using` is the stop word `us`. */
function keysOf({ words, fragments, stopWords }: Terms): Record<keyof Terms, string[]> {
  return {
    words,
    fragments: fragments.map((each) => `~${each}`),
    stopWords: stopWords.map((each) => `-${each}`),
  };
}

/** Counts a document whose texts each have a weight. */
export function countTerms(texts: readonly (readonly [text: string, weight: number])[]): Frequencies {
  const counts = new Map<string, number>();
  let length = 0;
  for (const [text, weight] of texts) {
    const keys = keysOf(termsOf(text));
    for (const key of Object.values(keys).flat()) counts.set(key, (counts.get(key) ?? 0) + weight);
    length += keys.words.length * weight;
  }
  return { counts, length };
}

/** Stop words count only in a query that has nothing else, such as "who am I". */
function weighQuery(query: string): Map<string, number> {
  const { words, fragments, stopWords } = keysOf(termsOf(query));
  const whole = words.length + fragments.length > 0 ? words : stopWords;
  return new Map([
    ...whole.map((key) => [key, 1] as const),
    ...fragments.map((key) => [key, FRAGMENT_WEIGHT] as const),
  ]);
}

/** The score of each document for a query. One that shares no term with it gets 0. */
export function score(query: string, documents: readonly Frequencies[]): number[] {
  const weights = weighQuery(query);
  const holders = new Map([...weights.keys()].map((key) => [key, [] as number[]]));
  let totalLength = 0;
  documents.forEach(({ counts, length }, index) => {
    totalLength += length;
    // The shorter of the two is walked, so that a long query costs no more than the documents do.
    for (const key of (weights.size < counts.size ? weights : counts).keys()) {
      if (counts.has(key)) holders.get(key)?.push(index);
    }
  });

  const meanLength = totalLength / documents.length || 1;
  const scores = documents.map(() => 0);
  for (const [key, indexes] of holders) {
    const rarity = Math.log(1 + (documents.length - indexes.length + 0.5) / (indexes.length + 0.5));
    for (const index of indexes) {
      const { counts, length } = documents[index]!;
      const count = counts.get(key)!;
      const saturation = (count * (K1 + 1)) / (count + K1 * (1 - B + (B * length) / meanLength));
      scores[index]! += weights.get(key)! * rarity * saturation;
    }
  }
  return scores;
}
