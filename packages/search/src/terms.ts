import { stemmer } from 'stemmer';

/** English words that carry grammar and no topic. A request is full of them, and a description is not. */
const STOP_WORDS = new Set(
  `a about after also am an and any are as at be because been before being both but by can could did do does
  doing for from had has have having he her here him his how i if in into is it its itself just ll m may me might
  more most must my myself no nor not of on only or other our ours own please re s shall she should so some such t
  than that the their them then there these they this those through to too us ve very was we were what when
  where which while who whom why will with would you your yours`.split(/\s+/),
);

/** Scripts that put no space between words, and Korean, which joins particles to them. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmr}\p{sc=Mymr}`;
const LETTER = String.raw`[\p{L}\p{M}]`;
const WORD = new RegExp(`((?:(?=${LETTER})[${UNSPACED}])+)|(?:(?![${UNSPACED}])${LETTER})+|\\p{N}+`, 'gu');
/** The joints of `getUser` and of `HTTPServer`, but not of `URLs`. */
const JOINT = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** Marks that writers often leave out. Those of other scripts, such as Devanagari's vowels, are letters. */
const OPTIONAL_MARK = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g;
/** A character that may be a word by itself. */
const SYLLABLE = /\p{sc=Han}|\p{sc=Hang}/gu;
const BEGINNING_LENGTH = 4;

/** What a text is indexed or searched by. A word that comes twice is there twice. */
export interface Terms {
  /** Stems, and pairs of characters where there are no spaces. */
  readonly words: string[];
  /** Parts of words, which find other forms of them, and count for less. */
  readonly fragments: string[];
  readonly stopWords: string[];
}

/** Every run of `size` characters in a text. */
function runsOf(text: string, size: number): string[] {
  const characters = Array.from(text);
  return characters.slice(size - 1).map((_, index) => characters.slice(index, index + size).join(''));
}

/** The stemmer knows only English. Its beginning finds a word in other Latin text, and runs of letters elsewhere. */
function addWord(terms: Terms, word: string): void {
  const lower = word.toLowerCase();
  const isAscii = /^[a-z\d]+$/.test(lower);
  const plain = isAscii ? lower : lower.normalize('NFD').replace(OPTIONAL_MARK, '');
  if (STOP_WORDS.has(plain)) terms.stopWords.push(plain);
  else if (isAscii || /^\p{sc=Latn}+$/u.test(plain)) {
    terms.words.push(stemmer(plain));
    if (plain.length >= BEGINNING_LENGTH) terms.fragments.push(plain.slice(0, BEGINNING_LENGTH));
  } else {
    terms.words.push(plain);
    for (const run of runsOf(plain, 3)) terms.fragments.push(run);
  }
}

/** An identifier such as `listPullRequests` counts as a whole and as its parts. */
export function termsOf(text: string): Terms {
  const terms: Terms = { words: [], fragments: [], stopWords: [] };
  for (const [word, unspaced] of text.normalize('NFKC').matchAll(WORD)) {
    if (unspaced) {
      for (const pair of runsOf(word, 2)) terms.words.push(pair);
      for (const syllable of word.match(SYLLABLE) ?? []) terms.fragments.push(syllable);
      continue;
    }
    const parts = word.split(JOINT);
    for (const part of parts.length > 1 ? [word, ...parts] : parts) addWord(terms, part);
  }
  return terms;
}

/** The stems of a name or a query, which are the same for `createInvoice` and for "create an invoice". */
export function wordsOf(text: string): string[] {
  return [...new Set(termsOf(text.split(JOINT).join(' ')).words)];
}
