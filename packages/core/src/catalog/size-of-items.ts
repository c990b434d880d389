import type { Item } from './item.js';
import { Tool } from './tool.js';

const BYTES_PER_ITEM = 1024;
/** For each character of an item's entry in a list. A zod schema takes several times the room of its JSON. */
const BYTES_PER_CHAR = { plain: 6, library: 48 };

/** The inputs that some load has paid for. The tools of many keys may share one. */
const counted = new WeakSet<object>();

function bringsLibrarySchema(item: Item): boolean {
  if (!(item instanceof Tool) || !item.input.isFromLibrary || counted.has(item.input)) return false;
  counted.add(item.input);
  return true;
}

/** About the bytes that it takes to keep what a source has loaded. */
export function sizeOfItems(items: readonly Item[]): number {
  return items.reduce((sum, item) => {
    const perChar = BYTES_PER_CHAR[bringsLibrarySchema(item) ? 'library' : 'plain'];
    return sum + BYTES_PER_ITEM + item.listing.length * perChar;
  }, 0);
}
