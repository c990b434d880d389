import { JsonList, startOf } from '#results';

/** What the model is shown of a reply's text. */
export interface Shown {
  readonly text: string;
  /** Whether `text` is all of the reply, or JSON of the same shape. */
  readonly isIntact: boolean;
  /** For JSON that has lost items. It goes in a block of its own, so that the JSON stays valid. */
  readonly note?: string;
}

const ADVICE = 'Ask for less, with a filter or a smaller page.';

/** Cuts a text that is too long, or whose end was not read, and says so. */
export function cutText(text: string, maxChars: number, isWhole = true): string {
  if (isWhole && text.length <= maxChars) return text;
  const count = Math.min(text.length, maxChars);
  return `${startOf(text, count)}\n\n[The reply was cut here, after ${count} characters. ${ADVICE}]`;
}

/** Cuts JSON between the items of its longest array, if at least one then fits, and anything else as text. */
export function cutReply(text: string, maxChars: number, isWhole = true): Shown {
  if (isWhole && text.length <= maxChars) return { text, isIntact: true };
  const list = isWhole ? JsonList.of(text) : undefined;
  const items = list?.take(0, maxChars);
  if (!list || !items) return { text: cutText(text, maxChars, isWhole), isIntact: false };
  const note = `[This shows ${items.to} of ${list.length} items. ${ADVICE}]`;
  return { text: list.with(items), isIntact: true, note };
}
