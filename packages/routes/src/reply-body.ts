import { isUtf8 } from 'node:buffer';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { ReplyBodies } from './transports/bounded-body.js';
import type { RouteReply } from './transports/transport.js';

const TEXT_TYPE = /^text\/|[/+](?:json|xml|yaml|javascript|x-ndjson)\b|;\s*charset=/i;
const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const UTF_8 = new TextDecoder();

export function typeOf(reply: RouteReply): string {
  return reply.header('content-type') ?? '';
}

export function isCompressed(reply: RouteReply): boolean {
  return reply.body.length > 0 && /^(?:gzip|deflate|br)$/.test(reply.header('content-encoding') ?? '');
}

/** No compression is asked for, but some routes serve what they have stored compressed. */
export async function decompress(reply: RouteReply, bodies: ReplyBodies): Promise<RouteReply> {
  const stream =
    reply.header('content-encoding') === 'br'
      ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
      : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  const body = bodies.open(typeOf(reply));
  for await (const chunk of stream.end(reply.body)) {
    body.add(chunk as Buffer);
    if (!body.isWhole) break;
  }
  return { ...reply, body: body.bytes, isWhole: body.isWhole && reply.isWhole };
}

export function isText(reply: RouteReply): boolean {
  if (TEXT_TYPE.test(typeOf(reply))) return true;
  const { body, isWhole } = reply;
  // A cut body may end inside a character.
  const missingBytes = isWhole ? [0] : [0, 1, 2, 3];
  return !body.includes(0) && missingBytes.some((count) => isUtf8(body.subarray(0, body.length - count)));
}

export function textOf(reply: RouteReply): string {
  const charset = /;\s*charset="?(?!utf-8)([\w-]+)/i.exec(typeOf(reply))?.[1];
  try {
    return (charset ? new TextDecoder(charset) : UTF_8).decode(reply.body);
  } catch {
    return UTF_8.decode(reply.body);
  }
}

/** Turns each integer that `JSON.parse` would round into a string. */
export function quoteLongIntegers(json: string): string {
  if (!/\d{16}/.test(json)) return json;
  return json.replace(JSON_STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
}

/** Gives `undefined` for what is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
