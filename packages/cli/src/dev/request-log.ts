import { REQUEST_LINE, runtimeOf, type Logger, type McpServer, type RequestLine } from '#core';
import { describeError } from '../errors.js';
import { printable } from '../printable.js';

function formatRequest({ method, target, outcome, status, code, error, durationMs }: RequestLine): string {
  const columns = [
    new Date().toTimeString().slice(0, 8),
    [method ?? (status && `HTTP ${status}`), target].filter(Boolean).join(' '),
    outcome.replace('_', ' '),
    durationMs !== undefined && `${durationMs.toFixed(1)} ms`,
    error !== undefined && `${error} (${code})`,
  ];
  return printable(columns.filter(Boolean).join('  '));
}

function printProblem({ err }: { err?: unknown }, message: string): void {
  console.error(err === undefined ? message : `${message}\n${describeError(err)}`);
}

const terminal: Logger = { debug() {}, info() {}, warn: printProblem, error: printProblem };

/** Prints a line for each request. All else goes to the server's own logger, or without one to the terminal. */
export function printRequests(server: McpServer): void {
  const runtime = runtimeOf(server);
  const log = runtime.ownLog ?? terminal;
  runtime.ownLog = {
    debug(fields, message) {
      if (message === REQUEST_LINE) console.log(formatRequest(fields as RequestLine));
      log.debug(fields, message);
    },
    info: (fields, message) => log.info(fields, message),
    warn: (fields, message) => log.warn(fields, message),
    error: (fields, message) => log.error(fields, message),
  };
}
