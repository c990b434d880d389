// The values of JSON are its strings, numbers, booleans and nulls, and also its arrays and objects. Keys do not count.

/** What is nested deeper than this is refused for that, and is not counted. */
const LEVELS = 256;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const SPACE = 0x20;
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** The number of values in parsed JSON, itself included. */
export function countValues(value: unknown, levelsLeft: number = LEVELS): number {
  return typeof value !== 'object' || value === null || levelsLeft === 0
    ? 1
    : countMembers(value, levelsLeft);
}

/** Apart from `countValues`, so that V8 can inline that and a string or a number costs no call. */
function countMembers(value: object, levelsLeft: number): number {
  let count = 1;
  if (Array.isArray(value)) for (const item of value) count += countValues(item, levelsLeft - 1);
  else for (const key in value) count += countValues(value[key as keyof object], levelsLeft - 1);
  return count;
}

export interface Scan {
  readonly values: number;
  /** Where the value of the outermost object's `id` begins, if it has one. */
  readonly idAt: number | undefined;
}

/** Counts the values in JSON text without parsing it, which could take thirty times the memory of the text. */
export function scanJson(text: string): Scan {
  let values = 1;
  let depth = 0;
  let idAt: number | undefined;
  let lastStringAt = 0;
  let previous = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code <= SPACE) continue;
    const closes = code === CLOSE_ARRAY || code === CLOSE_OBJECT;
    // A value begins after each comma, and at the start of each array or object that is not empty.
    if (code === COMMA || (!closes && (previous === OPEN_ARRAY || previous === OPEN_OBJECT))) values++;
    if (closes) depth--;
    else if (code === OPEN_ARRAY || code === OPEN_OBJECT) depth++;
    else if (code === QUOTE) index = endOfString(text, (lastStringAt = index));
    else if (code === COLON && depth === 1 && text.startsWith('"id"', lastStringAt)) idAt = index + 1;
    previous = code;
  }
  return { values, idAt };
}

/** The index of the closing quote, which is the first that an even number of backslashes comes before. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}
