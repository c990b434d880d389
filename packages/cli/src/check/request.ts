import { isObject, type JsonObject } from '#core';
import { Failure } from './report.js';

const TIME_LIMIT_MS = 10_000;
const MAX_BODY_MIB = 32;

export interface HttpReply {
  readonly status: number;
  readonly headers: Headers;
  readonly isStream: boolean;
  /** The body, or the last event of a stream, if that is a JSON object. */
  readonly json: JsonObject | undefined;
}

export interface RequestOptions extends Pick<RequestInit, 'method' | 'body' | 'redirect'> {
  readonly headers?: Record<string, string>;
  /** Hangs up at the first bytes of a stream, and does not wait for its end. */
  readonly leavesStream?: boolean;
  readonly timeLimitMs?: number;
}

/** A request that was not answered within its time limit. */
export class Timeout extends Failure {}

export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

async function read({ status, headers, body, url }: Response, leavesStream = false): Promise<HttpReply> {
  const isStream = headers.get('content-type')?.startsWith('text/event-stream') === true;
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    if (isStream && leavesStream) break;
    if ((bytes += chunk.length) > MAX_BODY_MIB * 2 ** 20)
      throw new Failure(`${url} sent more than ${MAX_BODY_MIB} MiB. If that is its tools, lower pageSize.`);
    chunks.push(chunk);
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  const json = isStream ? (text.match(/(?<=^data:)[^\n]+/gm)?.at(-1) ?? '') : text;
  return { status, headers, isStream, json: parseObject(json) };
}

/** Sends one request, and follows no redirect unless told to. Throws a `Failure` if there is no answer. */
export async function request(url: string, options: RequestOptions = {}): Promise<HttpReply> {
  const { leavesStream, timeLimitMs = TIME_LIMIT_MS, ...init } = options;
  const signal = AbortSignal.timeout(timeLimitMs);
  // A balancer of TCP connections would send every request on a kept one to the same replica.
  const headers = { connection: 'close', 'user-agent': 'mcp-mount-check', ...init.headers };
  try {
    return await read(await fetch(url, { redirect: 'manual', ...init, headers, signal }), leavesStream);
  } catch (error) {
    if (error instanceof Failure) throw error;
    const advice = 'Check the address, and that the app and its proxy are running.';
    if (signal.aborted) throw new Timeout(`${url} did not answer within ${timeLimitMs / 1000} s. ${advice}`);
    const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    throw new Failure(`Could not reach ${url}: ${message.trim() || code}. ${advice}`);
  }
}
