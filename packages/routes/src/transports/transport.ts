import type { Writable } from 'node:stream';
import type { Context } from '#core';
import type { Payload, StreamedPayload } from '../bodies.js';
import type { FilledPath } from '../path-template.js';
import type { Route } from '../route.js';

export interface RouteRequest {
  readonly route: Route;
  readonly path: FilledPath;
  /** With its question mark, or empty. */
  readonly query: string;
  /** With names in lower case. The transport may add to them. */
  readonly headers: Record<string, string>;
  readonly payload: Payload | StreamedPayload | undefined;
  /** How many bytes to keep of a reply of this media type. */
  readonly byteLimit: (type: string) => number;
  /** Gives where to write the body of a 2xx reply, which is then not kept. The transport does not end that stream. */
  readonly pipeTo?: ((header: Reply['header']) => Writable) | undefined;
}

export interface Reply {
  readonly status: number;
  /** `name` is in lower case. A header that was sent twice has its values joined by a comma. */
  header(name: string): string | undefined;
  readonly body: Buffer;
  /** False if the body went on past its limit. */
  readonly isWhole: boolean;
}

/** Brings a request to its route. It throws a `ToolError` for a request that would reach another. */
export type Transport = (request: RouteRequest, ctx: Context) => Promise<Reply>;

/** The methods that HTTP defines as read-only, which may be sent twice. */
export const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS', 'QUERY'];

/** Hanging up keeps a route from finishing, so that is done only to a reply that may have no end. */
const LONGEST_REPLY = 64 * 1024 * 1024;

/** Where the body of this reply is to be written, unless it is to be kept. */
export function sinkFor(
  { pipeTo }: RouteRequest,
  status: number,
  header: Reply['header'],
): Writable | undefined {
  return status < 300 ? pipeTo?.(header) : undefined;
}

/** Keeps the start of a body, and counts the rest. */
export class BoundedBody {
  readonly #chunks: Buffer[] = [];
  readonly #limit: number;
  #length = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isWhole(): boolean {
    return this.#length <= this.#limit;
  }

  /** Whether the transport should hang up. */
  get isTooLong(): boolean {
    return !this.isWhole && this.#length > LONGEST_REPLY;
  }

  get bytes(): Buffer {
    if (this.#chunks.length === 1 && this.isWhole) return this.#chunks[0]!;
    return Buffer.concat(this.#chunks, Math.min(this.#length, this.#limit));
  }

  /** The chunk is kept without a copy, so it must not change afterwards. */
  add(chunk: Buffer): void {
    if (this.isWhole) this.#chunks.push(chunk);
    this.#length += chunk.length;
  }
}
