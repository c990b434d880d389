import { termsOf, type Terms } from './terms.js';

// Okapi BM25, with its usual constants. It is written here because a search library fixes its statistics
// when it builds an index, whereas each caller has other tools: those of its sources, and none that is hidden.
const K1 = 1.2;
const B = 0.75;
const NAME_WEIGHT = 2;
const FIELD_WEIGHT = 0.5;
const FRAGMENT_WEIGHT = 0.5;
/** How many words of field names count towards a document's length, so that a wide schema hides nothing else. */
const MOST_FIELD_WORDS = 40;
/** A long document's terms count for less, but those of its name by this factor at most. */
const MOST_NAME_DILUTION = 1.25;

/** The texts that a tool is found by. */
export interface Texts {
  readonly name: string;
  readonly description: string;
  readonly fields: string;
}

/** How often a term stands in a document's name and in its other texts, each with its weight. */
interface Count {
  inName: number;
  elsewhere: number;
}

/** The terms of one document. */
export interface Frequencies {
  readonly counts: ReadonlyMap<string, Count>;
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

export function countTerms({ name, description, fields }: Texts): Frequencies {
  const counts = new Map<string, Count>();
  /** Gives the number of words. */
  function add(text: string, place: keyof Count, weight: number): number {
    const keys = keysOf(termsOf(text));
    for (const key of Object.values(keys).flat()) {
      if (!counts.has(key)) counts.set(key, { inName: 0, elsewhere: 0 });
      counts.get(key)![place] += weight;
    }
    return keys.words.length;
  }
  const length =
    NAME_WEIGHT * add(name, 'inName', NAME_WEIGHT) +
    add(description, 'elsewhere', 1) +
    FIELD_WEIGHT * Math.min(add(fields, 'elsewhere', FIELD_WEIGHT), MOST_FIELD_WORDS);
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
  readonly postings = new Map<string, { document: Document; count: Count; length: number }[]>();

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
        const dilution = 1 - B + (B * length) / meanLength;
        const frequency = count.inName / Math.min(dilution, MOST_NAME_DILUTION) + count.elsewhere / dilution;
        const saturation = (frequency * (K1 + 1)) / (frequency + K1);
        scores.set(document, (scores.get(document) ?? 0) + weight * rarity * saturation);
      }
    }
  }
  return scores;
}
