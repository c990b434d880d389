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

/** Documents by the terms that they hold. */
export class Index<Document> {
  readonly lengths = new Map<Document, number>();
  readonly postings = new Map<string, { document: Document; count: number; length: number }[]>();

  constructor(documents: Iterable<Document>, frequenciesOf: (document: Document) => Frequencies) {
    for (const document of documents) {
      const { counts, length } = frequenciesOf(document);
      this.lengths.set(document, length);
      for (const [key, count] of counts) {
        if (!this.postings.has(key)) this.postings.set(key, []);
        this.postings.get(key)!.push({ document, count, length });
      }
    }
  }
}

/** Scores the documents that share a term with the query, as if `included` were all that the indexes hold. */
export function score<Document>(
  query: string,
  indexes: readonly Index<Document>[],
  included: ReadonlySet<Document>,
): Map<Document, number> {
  let [total, totalLength] = [0, 0];
  for (const { lengths } of indexes) {
    lengths.forEach((length, document) => {
      if (!included.has(document)) return;
      total++;
      totalLength += length;
    });
  }

  const meanLength = totalLength / total || 1;
  const scores = new Map<Document, number>();
  for (const [key, weight] of weighQuery(query)) {
    const lists = indexes.map(
      ({ postings }) => postings.get(key)?.filter(({ document }) => included.has(document)) ?? [],
    );
    const holders = lists.reduce((sum, list) => sum + list.length, 0);
    const rarity = Math.log(1 + (total - holders + 0.5) / (holders + 0.5));
    for (const list of lists) {
      for (const { document, count, length } of list) {
        const saturation = (count * (K1 + 1)) / (count + K1 * (1 - B + (B * length) / meanLength));
        scores.set(document, (scores.get(document) ?? 0) + weight * rarity * saturation);
      }
    }
  }
  return scores;
}
