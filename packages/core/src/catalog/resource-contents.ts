import type { ResourceBlock } from '../call/types.js';
import { wellFormed } from '../protocol/encode.js';
import { UsageError } from '../protocol/errors.js';
import type { ResourceContents } from '../protocol/types.js';
import { isObject, type JsonObject } from '../support/json.js';
import { bytesOf, readBinary, toBase64 } from '../protocol/binary.js';
import { checkMembers } from '../protocol/content.js';

const RESULT_MEMBERS = ['contents', '_meta', 'resultType', 'ttlMs', 'cacheScope'];
const BLOCK_MEMBERS = ['text', 'blob', 'mimeType', '_meta'];

/** One block for `resourceContents`: `content` as a resource would return it, or the protocol's `text` or `blob`. */
export type ResourceBlockInput = { uri?: string; mimeType?: string; _meta?: JsonObject } & (
  { content: unknown } | { text: string } | { blob: string | Uint8Array }
);

/** Several blocks, marked so that they are never mistaken for a JSON array. Made by `resourceContents`. */
export class ResourceBlocks {
  readonly #blocks: readonly ResourceBlockInput[];

  constructor(blocks: readonly ResourceBlockInput[]) {
    this.#blocks = blocks;
  }

  /** What was given to `resourceContents`. */
  get blocks(): readonly ResourceBlockInput[] {
    return this.#blocks;
  }
}

/** Returns several blocks from a resource. `uri` and `mimeType` default to those of the resource. */
export function resourceContents(blocks: readonly ResourceBlockInput[]): ResourceBlocks {
  if (Array.isArray(blocks) && blocks.every(isObject))
    return new ResourceBlocks(blocks as ResourceBlockInput[]);
  throw new UsageError("resourceContents takes an array of blocks, as in [{ uri, content: 'text' }].");
}

export type Block = ResourceBlock & { _meta?: JsonObject };

export function toBlocks(value: unknown, uri: string, mimeType: string | undefined): Block[] {
  if (value instanceof Error) throw value;
  const inputs = value instanceof ResourceBlocks ? value.blocks : contentsOf(value);
  if (!inputs) return [toBlock(value, uri, mimeType)];
  const owner = `The resource ${uri}`;
  return inputs.map((input) => {
    const given = contentOf(input, owner);
    const block = toBlock(
      given.content,
      String(input.uri ?? uri),
      input.mimeType ?? given.mimeType ?? mimeType,
    );
    if (input._meta) block._meta = input._meta;
    checkMembers(block, ['mimeType', '_meta'], owner);
    return block;
  });
}

/** The blocks of a result that is written out, as for the official SDK. Other data with a `contents` stays JSON. */
function contentsOf(value: unknown): ResourceBlockInput[] | undefined {
  if (!isObject(value) || !Array.isArray(value.contents)) return undefined;
  const hasOnly = (object: JsonObject, names: readonly string[]): boolean =>
    Object.keys(object).every((name) => names.includes(name));
  const isBlock = (item: unknown): boolean =>
    isObject(item) && ('text' in item || 'blob' in item) && ('uri' in item || hasOnly(item, BLOCK_MEMBERS));
  return hasOnly(value, RESULT_MEMBERS) && value.contents.every(isBlock) ? value.contents : undefined;
}

export function toWire({ content, ...rest }: Block): ResourceContents {
  return typeof content === 'string' ? { ...rest, text: content } : { ...rest, blob: toBase64(content) };
}

/** The blocks of a `resources/read` result, which middleware may have changed. */
export function fromWire(contents: unknown, uri: string): Block[] {
  return toBlocks(resourceContents(contents as ResourceBlockInput[]), uri, undefined);
}

function contentOf(input: ResourceBlockInput, owner: string): { content: unknown; mimeType?: string } {
  if ('content' in input) return { content: input.content };
  const { text, blob }: { text?: string; blob?: string | Uint8Array } = input;
  const binary = text == null && typeof blob === 'string' ? readBinary(blob, owner) : undefined;
  if (!binary) return { content: text ?? blob };
  return { content: Buffer.from(binary.base64, 'base64'), mimeType: binary.mimeType };
}

function toBlock(value: unknown, uri: string, mimeType: string | undefined): Block {
  if (typeof value === 'string') return { uri, content: value, mimeType: mimeType ?? 'text/plain' };
  const bytes = bytesOf(value);
  if (bytes) return { uri, content: bytes, mimeType: mimeType ?? 'application/octet-stream' };
  const content = hidesItsContent(value) ? undefined : (JSON.stringify(value) as string | undefined);
  if (content !== undefined)
    return { uri, content: wellFormed(content), mimeType: mimeType ?? 'application/json' };
  throw new UsageError(
    `The content of ${uri} is neither text, bytes nor a JSON value. ` +
      'Await a promise, read a stream or Blob into bytes, and turn a Map or Set into an object or array.',
  );
}

/** JSON would give `{}` or private fields for these, and no error. */
function hidesItsContent(value: unknown): boolean {
  if (!isObject(value) || 'toJSON' in value) return false;
  const isCollection = Symbol.iterator in value || Symbol.asyncIterator in value;
  return isCollection || typeof value.then === 'function' || typeof value.arrayBuffer === 'function';
}
