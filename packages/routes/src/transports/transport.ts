import type { Writable } from 'node:stream';
import type { Context } from '#core';
import type { Payload, StreamedPayload } from '../bodies.js';
import type { FilledPath } from '../path-template.js';
import type { Route } from '../route.js';
import type { ReplyBodies } from './bounded-body.js';

export interface RouteRequest {
  readonly route: Route;
  readonly path: FilledPath;
  /** With its question mark, or empty. */
  readonly query: string;
  /** With names in lower case. The transport may add to them. */
  readonly headers: Record<string, string>;
  readonly payload: Payload | StreamedPayload | undefined;
  readonly bodies: ReplyBodies;
  /** Gives where to write the body of a 2xx reply, which is then not kept. The transport does not end that stream. */
  readonly pipeTo?: ((header: RouteReply['header']) => Writable) | undefined;
}

export interface RouteReply {
  readonly status: number;
  /** `name` is in lower case. A header that was sent twice has its values joined by a comma. */
  header(name: string): string | undefined;
  readonly body: Buffer;
  /** False if the body went on past its limit. */
  readonly isWhole: boolean;
}

/** Brings a request to its route. It throws a `ToolError` for a request that would reach another. */
export type Transport = (request: RouteRequest, ctx: Context) => Promise<RouteReply>;

/** The methods that HTTP defines as read-only, which may be sent twice. */
export const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS', 'QUERY'];

/** Where the body of this reply is to be written, unless it is to be kept. */
export function sinkFor(
  { pipeTo }: RouteRequest,
  status: number,
  header: RouteReply['header'],
): Writable | undefined {
  return status < 300 ? pipeTo?.(header) : undefined;
}
