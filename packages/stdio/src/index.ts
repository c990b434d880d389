import { checkOptionNames, Connection, type AuthInput, type McpServer } from '#core';
import { LineSplitter } from './line-splitter.js';
import { reserveStdout } from './stdout.js';

/** The options of `serveStdio`. */
export interface StdioOptions {
  /** The caller of every request, as `ctx.auth`. Default: nobody. */
  auth?: AuthInput | null;
  /** The longest line, in bytes. Default: 4 MiB. */
  bodyLimit?: number;
  /** The most JSON values in one message, counting each array and object too. Default: 50,000. */
  maxValues?: number;
  /** How long calls in flight get on close. Default: 10,000. */
  drainMs?: number;
}

/** A server that is being served on stdio. */
export interface StdioHandle {
  /** Drains, as the end of stdin does. */
  close(): Promise<void>;
  /** Settles when the drain is over. */
  readonly closed: Promise<void>;
}

/** Serves an MCP server on this process's stdin and stdout. Resolves once it is serving. */
export async function serveStdio(server: McpServer, options: StdioOptions = {}): Promise<StdioHandle> {
  checkOptionNames('serveStdio', options, ['auth', 'bodyLimit', 'maxValues', 'drainMs']);
  const connection = new Connection(server, reserveStdout(), options);
  await connection.start();

  const { stdin, stdout } = process;
  const lines = new LineSplitter(
    connection.bodyLimit,
    (line) => connection.receive(line),
    () => connection.receiveOversized(),
  );
  // A client that sends without reading must not pile up replies.
  const resumeWhenRead = (): void => {
    if (stdout.writableNeedDrain) stdout.once('drain', resumeWhenRead);
    else stdin.resume();
  };
  const onData = (chunk: Buffer): void => {
    lines.write(chunk);
    if (!stdout.writableNeedDrain) return;
    stdin.pause();
    resumeWhenRead();
  };
  const onEnd = (): void => {
    lines.endLine();
    void connection.endInput();
  };
  stdin.on('data', onData).once('end', onEnd).on('error', onEnd);
  stdout.on('error', () => void connection.close(0));

  const closed = connection.closed.finally(() => stdin.off('data', onData).destroy());
  return {
    closed,
    close() {
      void connection.close();
      return closed;
    },
  };
}
