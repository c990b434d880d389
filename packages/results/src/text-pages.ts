import type { ContentBlock } from '#core';

/** The text of a text block or of an embedded resource. Other blocks have none. */
export function textOf(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  return (block.type === 'resource' && block.resource.text) || '';
}

export function withText(block: ContentBlock, text: string): ContentBlock {
  return (
    block.type === 'resource' ? { ...block, resource: { ...block.resource, text } } : { ...block, text }
  ) as ContentBlock;
}

export function charsOf(content: readonly ContentBlock[]): number {
  return content.reduce((sum, block) => sum + textOf(block).length, 0);
}

/** At most this many characters of a text, without half of a surrogate pair at the end. */
export function startOf(text: string, maxChars: number): string {
  const splitsPair = (text.codePointAt(maxChars - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? maxChars - 1 : maxChars);
}

/** What goes on a page that has this much room. A line is broken only if the page has nothing else. */
function pieceOf(text: string, room: number, isPageEmpty: boolean): string {
  if (text.length <= room) return text;
  const start = startOf(text, room);
  const lines = start.slice(0, start.lastIndexOf('\n') + 1);
  return lines || (isPageEmpty ? start : '');
}

/** Deals the text of these blocks out to pages, in order. Blocks without text, such as images, stay on the first. */
export function* textPages(content: readonly ContentBlock[], maxChars: number): Generator<ContentBlock[]> {
  let page: ContentBlock[] = [];
  let room = maxChars;
  let isFirst = true;
  for (const [index, block] of content.entries()) {
    let rest = textOf(block);
    if (rest === '' && isFirst) page.push(block);
    while (rest !== '') {
      const piece = pieceOf(rest, room, room === maxChars);
      if (piece !== '') page.push(withText(block, piece));
      room -= piece.length;
      rest = rest.slice(piece.length);
      if (rest === '') break;
      if (isFirst) page.push(...content.slice(index).filter((each) => textOf(each) === ''));
      yield page;
      [page, room, isFirst] = [[], maxChars, false];
    }
  }
  yield page;
}
