/** Some items of a list, from one index up to and without another. */
export interface Items {
  readonly from: number;
  readonly to: number;
  /** As they stand in the list, with the commas between them. */
  readonly text: string;
}

function isJsonContainer(text: string): boolean {
  if (!/^\s*[[{]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at;
}

const spanOf = (marks: readonly number[]): number => marks.at(-1)! - marks[0]!;

/**
 * The places of the opening bracket, the commas and the closing bracket of the array that takes the most characters.
 * An array of one item has nowhere to be cut, so only those inside it count.
 */
function marksOfLongestArray(json: string): number[] | undefined {
  /** One entry for each array or object that is open. That of an object is `undefined`. */
  const open: (number[] | undefined)[] = [];
  let longest: number[] | undefined;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (char === '"') at = endOfString(json, at);
    else if (char === '[') open.push([at]);
    else if (char === '{') open.push(undefined);
    else if (char === ',') open.at(-1)?.push(at);
    else if (char === ']' || char === '}') {
      const marks = open.pop();
      if (marks && marks.push(at) > 2 && (!longest || spanOf(marks) > spanOf(longest))) longest = marks;
    }
  }
  return longest;
}

/** JSON text, seen as its longest array and what stands around that. It is cut as text, so no number is rounded. */
export class JsonList {
  /** With the array's brackets, so that any `Items` between these two make valid JSON. */
  readonly before: string;
  readonly after: string;
  readonly length: number;
  readonly #json: string;
  readonly #marks: readonly number[];

  private constructor(json: string, marks: readonly number[]) {
    this.before = json.slice(0, marks[0]! + 1);
    this.after = json.slice(marks.at(-1));
    this.length = marks.length - 1;
    this.#json = json;
    this.#marks = marks;
  }

  /** Gives `undefined` for text that is not JSON, or has no array of two items. */
  static of(text: string): JsonList | undefined {
    const marks = isJsonContainer(text) ? marksOfLongestArray(text) : undefined;
    return marks && new JsonList(text, marks);
  }

  /** As many items from this index on as leave the whole JSON within `maxChars`, or `undefined` if none does. */
  take(from: number, maxChars: number): Items | undefined {
    const start = this.#marks[from]! + 1;
    const latestEnd = start + maxChars - this.before.length - this.after.length;
    let to = from;
    while (to < this.length && this.#marks[to + 1]! <= latestEnd) to++;
    return to === from ? undefined : { from, to, text: this.#json.slice(start, this.#marks[to]) };
  }

  /** The JSON with only these items in its array. */
  with({ text }: Items): string {
    return this.before + text + this.after;
  }
}
