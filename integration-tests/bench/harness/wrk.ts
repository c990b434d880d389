import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Request } from './messages.js';

const SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));

export const CONNECTIONS = 16;
/** wrk looks every 100 ms whether it should stop, so it is told a little early. */
const NOTICE_MS = 30;

/** A request to repeat, and what each of its replies must be like. */
export interface Load {
  /** Default: `/mcp`. */
  readonly path?: string;
  /** One without a message is a GET. */
  readonly request: Pick<Request, 'headers'> & Partial<Request>;
  /** The answer to a question, with `STATE` as its `requestState`. */
  readonly secondRound?: Request;
  /** The requests come from each of these tenants in turn. */
  readonly tenants?: { readonly first: number; readonly count: number };
  readonly marker: string;
  readonly replyBytes: number;
}

export interface Pace {
  readonly replies: number;
  readonly perSecond: number;
  readonly p99Ms: number;
}

/** Loads a server on loopback for about `ms`. Throws if any reply is wrong. */
export async function runWrk(port: number, load: Load, ms: number): Promise<Pace> {
  const { path = '/mcp', request, secondRound, marker, replyBytes, tenants = { first: 0, count: 0 } } = load;
  const flags = ['-t1', `-c${CONNECTIONS}`, '-d60s', '--timeout=60s', `--script=${SCRIPT}`];
  const headers = Object.entries(request.headers).map(([name, value]) => `--header=${name}: ${value}`);
  const scriptArguments = [
    JSON.stringify(request.message) ?? '',
    marker,
    replyBytes,
    tenants.first,
    tenants.count,
  ].map(String);
  if (secondRound) scriptArguments.push(JSON.stringify(secondRound.message));
  const child = spawn('wrk', [
    ...flags,
    ...headers,
    `http://127.0.0.1:${port}${path}`,
    '--',
    ...scriptArguments,
  ]);
  let output = '';
  let timer: NodeJS.Timeout | undefined;
  child.stderr.on('data', (chunk) => (output += chunk));
  child.stdout.on('data', (chunk) => {
    output += chunk;
    // wrk counts in whole seconds, but also reports when it is interrupted.
    if (output.includes('begun')) timer ??= setTimeout(() => child.kill('SIGINT'), ms - NOTICE_MS);
  });
  await once(child, 'close');

  const [, replies, micros, p99, errors, wrong] = /^summary (\d+) (\d+) (\d+) (\d+) (.*)/m.exec(output) ?? [];
  if (errors !== '0' || wrong !== '' || replies === '0') throw new Error(`Replies were wrong:\n${output}`);
  return {
    replies: Number(replies),
    perSecond: (Number(replies) / Number(micros)) * 1e6,
    p99Ms: Number(p99) / 1000,
  };
}
