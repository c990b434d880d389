import type { Context } from '#core';
import type { Payload } from '../bodies.js';
import type { FilledPath } from '../path-template.js';
import type { Route } from '../route.js';

export interface RouteRequest {
  readonly route: Route;
  readonly path: FilledPath;
  /** With its question mark, or empty. */
  readonly query: string;
  /** With names in lower case. The transport may add to them. */
  readonly headers: Record<string, string>;
  readonly payload: Payload | undefined;
  /** The transport stops the reply once it has more bytes than this gives for its media type. */
  readonly byteLimit: (type: string) => number;
}

export interface Reply {
  readonly status: number;
  header(name: string): string | undefined;
  readonly body: Buffer;
  /** False if the body went on past its limit. */
  readonly isWhole: boolean;
}

/** Brings a request to its route. It throws a `ToolError` for a path that would reach another. */
export type Transport = (request: RouteRequest, ctx: Context) => Promise<Reply>;

/** Gathers a body up to a limit. */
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

  get bytes(): Buffer {
    if (this.#chunks.length === 1 && this.isWhole) return this.#chunks[0]!;
    return Buffer.concat(this.#chunks, Math.min(this.#length, this.#limit));
  }

  add(chunk: Buffer): void {
    if (chunk.length === 0 || !this.isWhole) return;
    this.#chunks.push(chunk);
    this.#length += chunk.length;
  }
}

/** Reads a stream to its end, or to the limit, where it destroys the stream. */
export async function readBounded(
  stream: AsyncIterable<Buffer>,
  limit: number,
): Promise<Pick<Reply, 'body' | 'isWhole'>> {
  const body = new BoundedBody(limit);
  for await (const chunk of stream) {
    body.add(chunk);
    if (!body.isWhole) break;
  }
  return { body: body.bytes, isWhole: body.isWhole };
}
