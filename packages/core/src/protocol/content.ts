import { UsageError } from './errors.js';
import { findWrongType } from './option-types.js';
import type { CallToolResult, ContentBlock } from './types.js';
import { isObject, type JsonObject } from '../support/json.js';
import { readBinary } from './binary.js';

const OPTIONAL_MEMBERS = ['annotations', '_meta'];
const LINK_MEMBERS = [...OPTIONAL_MEMBERS, 'title', 'description', 'mimeType', 'size', 'icons'];

/**
 * A block as clients take it, or `undefined` if the value is no block. They refuse a whole result over one
 * wrong member, so what has one reading is mended, and anything else throws. `owner` begins that error.
 */
export function readBlock(value: unknown, owner: string): ContentBlock | undefined {
  if (!isObject(value)) return undefined;
  const isBareText = value.type === 'text' && value.annotations === undefined && value._meta === undefined;
  const block = isBareText ? value : withoutNulls(value);
  if (!mendRequired(block, owner)) return undefined;
  if (isBareText) return block as ContentBlock;

  if (isObject(block.annotations)) block.annotations = withoutNulls(block.annotations);
  if (Array.isArray(block.icons))
    block.icons = block.icons.map((icon) => (isObject(icon) ? withoutNulls(icon) : icon));
  checkMembers(block, block.type === 'resource_link' ? LINK_MEMBERS : OPTIONAL_MEMBERS, owner);
  return block as ContentBlock;
}

/** As `readBlock`, for an array in which every item is a block. */
export function readContent(value: unknown, owner: string): ContentBlock[] | undefined {
  if (!Array.isArray(value)) return undefined;
  const blocks = Array.from(value, (item) => readBlock(item, owner));
  return blocks.every((block) => block !== undefined) ? blocks : undefined;
}

export function checkMembers(block: object, names: readonly string[], owner: string): void {
  const mistake = findWrongType(block, names);
  if (mistake) throw new UsageError(`${owner} gave a block that clients would refuse: ${mistake}.`);
}

/** Whether the block has the members that a client cannot do without. Its binary data becomes base64. */
function mendRequired(block: JsonObject, owner: string): boolean {
  switch (block.type) {
    case 'text':
      return typeof block.text === 'string';
    case 'image':
    case 'audio':
      return mendBinary(block, 'data', owner) && typeof block.mimeType === 'string';
    case 'resource_link':
      return typeof block.uri === 'string' && typeof block.name === 'string';
    case 'resource': {
      if (!isObject(block.resource)) return false;
      const resource = (block.resource = withoutNulls(block.resource));
      checkMembers(resource, ['mimeType', '_meta'], owner);
      const hasContent =
        'text' in resource ? typeof resource.text === 'string' : mendBinary(resource, 'blob', owner);
      return hasContent && typeof resource.uri === 'string';
    }
    default:
      return false;
  }
}

function mendBinary(holder: JsonObject, member: string, owner: string): boolean {
  const binary = readBinary(holder[member], owner);
  if (!binary) return false;
  holder[member] = binary.base64;
  if (binary.mimeType) holder.mimeType ??= binary.mimeType;
  return true;
}

/** Rows from a database hold nulls and dates, where the protocol has absent members and text. */
function withoutNulls(object: JsonObject): JsonObject {
  const members = Object.entries(object).filter(([, value]) => value != null);
  return Object.fromEntries(
    members.map(([name, value]) => [name, value instanceof Date ? value.toJSON() : value]),
  );
}

export function errorResult(text: string): CallToolResult {
  return { content: [{ type: 'text', text }], isError: true };
}
