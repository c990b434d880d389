import { isUtf8 } from 'node:buffer';
import { STATUS_CODES } from 'node:http';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { CallToolResult } from '#core';
import { isJsonType } from './media-types.js';
import { readBounded, type Reply } from './transports/transport.js';

const MEDIA_TYPE = /^(image|audio)\/(?!svg)[\w.+-]+/i;
const TEXT_TYPE = /^text\/|[/+](?:json|xml|yaml|javascript|x-ndjson)\b|;\s*charset=/i;
const LARGEST_MEDIA = 5 * 1024 * 1024;
/** The most that one character of a string takes in UTF-8, rounded up for a byte order mark and a cut character. */
const BYTES_PER_CHAR = 4;
/** How much of a 5xx reply goes into the log. */
const LOGGED_CHARS = 2000;

/** How many bytes of a reply of this media type can end up in a result. */
export function byteLimitOf(type: string, maxChars: number): number {
  return MEDIA_TYPE.test(type) ? LARGEST_MEDIA : (maxChars + 1) * BYTES_PER_CHAR;
}

/** No compression is asked for, but some routes serve what they have stored compressed. */
export async function decompress(reply: Reply, maxChars: number): Promise<Reply> {
  const isBrotli = reply.header('content-encoding') === 'br';
  const stream = isBrotli
    ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
    : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  const limit = byteLimitOf(reply.header('content-type') ?? '', maxChars);
  const { body, isWhole } = await readBounded(stream.end(reply.body), limit);
  return { ...reply, body, isWhole: isWhole && reply.isWhole };
}

export function isCompressed(reply: Reply): boolean {
  return /^(?:gzip|deflate|br)$/.test(reply.header('content-encoding') ?? '');
}

const UTF_8 = new TextDecoder();

function decode(body: Buffer, type: string): string {
  const charset = /;\s*charset="?(?!utf-8)([\w-]+)/i.exec(type)?.[1];
  try {
    return (charset ? new TextDecoder(charset) : UTF_8).decode(body);
  } catch {
    return UTF_8.decode(body);
  }
}

function cut(text: string, maxChars: number): string {
  const kept = text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, '');
  return `${kept}\n\n[The reply was cut here, after ${maxChars} characters. Ask for less, with a filter or a smaller page.]`;
}

/** Gives nothing for what is not JSON, or has an integer that would be rounded. The text still has it exactly. */
function parse(text: string): unknown {
  try {
    if (!/\d{16}/.test(text)) return JSON.parse(text);
    let isExact = true;
    const value: unknown = JSON.parse(text, (_key, member: unknown) => {
      if (Number.isInteger(member) && !Number.isSafeInteger(member)) isExact = false;
      return member;
    });
    return isExact ? value : undefined;
  } catch {
    return undefined;
  }
}

function textResult(text: string): CallToolResult {
  return { content: [{ type: 'text', text }] };
}

function statusLine(status: number): string {
  return `${status} ${STATUS_CODES[status] ?? ''}`.trim();
}

function success({ status, body, isWhole }: Reply, type: string, maxChars: number): CallToolResult {
  if (body.length === 0) return textResult(statusLine(status));
  const [mimeType, kind] = MEDIA_TYPE.exec(type.toLowerCase()) ?? [];
  if (mimeType && isWhole)
    return { content: [{ type: kind as 'image', data: body.toString('base64'), mimeType }] };

  if (mimeType || !(TEXT_TYPE.test(type) || isText(body, isWhole))) {
    const size = `${isWhole ? '' : 'more than '}${body.length} bytes`;
    return textResult(
      `${statusLine(status)}. The reply is ${type || 'binary'} of ${size}, which cannot be shown.`,
    );
  }
  const text = decode(body, type);
  if (!isWhole || text.length > maxChars) return textResult(cut(text, maxChars));
  const structuredContent = isJsonType(type) ? parse(text) : undefined;
  return structuredContent == null
    ? textResult(text)
    : { content: [{ type: 'text', text }], structuredContent };
}

/** A cut body may end inside a character. */
function isText(body: Buffer, isWhole: boolean): boolean {
  const missingBytes = isWhole ? [0] : [0, 1, 2, 3];
  return !body.includes(0) && missingBytes.some((count) => isUtf8(body.subarray(0, body.length - count)));
}

/** What the model gets for a reply. A 5xx throws, so that it is masked and logged like any other fault. */
export function toResult(reply: Reply, label: string, maxChars: number): CallToolResult {
  const { status, body, isWhole } = reply;
  const type = reply.header('content-type') ?? '';
  if (status < 300) return success(reply, type, maxChars);

  const text = decode(body, type);
  if (status >= 500)
    throw new Error(`${label} answered ${statusLine(status)}: ${text.slice(0, LOGGED_CHARS)}`);
  const location = status < 400 && reply.header('location');
  const retryAfter = reply.header('retry-after');
  const lines = [
    statusLine(status),
    location && `The redirect to ${location} was not followed.`,
    retryAfter && `Retry-After: ${retryAfter}`,
    isWhole && text.length <= maxChars ? text : cut(text, maxChars),
  ];
  return { ...textResult(lines.filter(Boolean).join('\n')), isError: true };
}
