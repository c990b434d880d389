import { ErrorCode, isObject, MODERN_VERSION, objectOf, type ListedTool } from '#core';
import type { Client, LegacyClient, ModernClient } from './client.js';
import { diagnose, resultOf } from './diagnose.js';
import { Failure, orFailure, type Report } from './report.js';

const MAX_PAGES = 1000;

export function isTool(value: unknown): value is ListedTool {
  return isObject(value) && typeof value.name === 'string' && isObject(value.inputSchema);
}

async function listTools(client: Client): Promise<ListedTool[]> {
  const pages: ListedTool[][] = [];
  const cursors = new Set<unknown>();
  let cursor: unknown;
  while (pages.length < MAX_PAGES && !cursors.has(cursor)) {
    cursors.add(cursor);
    const { tools, nextCursor } = resultOf(await client.ask('tools/list', { cursor }), client);
    if (!Array.isArray(tools) || !tools.every(isTool))
      throw new Failure(
        'tools/list gives something other than tools. Look for middleware that changes its result.',
      );
    pages.push(tools);
    if (!nextCursor) return pages.flat();
    cursor = nextCursor;
  }
  throw new Failure(`tools/list does not end within ${MAX_PAGES} pages. Raise the server's pageSize.`);
}

/** Connects as a client of 2026-07-28, and gives the tools. */
async function connectModern(client: ModernClient): Promise<ListedTool[]> {
  resultOf(await client.ask('server/discover'), client);
  // Only a request for an item has Mcp-Name. One for a prompt that does not exist runs no handler.
  const named = await client.ask('prompts/get', { name: 'mcp-mount-check' });
  if (objectOf(named.json?.error).code === ErrorCode.HeaderMismatch)
    throw new Failure(diagnose(named, client));
  return listTools(client);
}

/** Connects as a client of the revisions before that, and gives the tools. */
async function connectLegacy(client: LegacyClient): Promise<ListedTool[]> {
  resultOf(await client.initialize(), client);
  return listTools(client);
}

/** Gives the tools of each era, or `undefined` for one that fails. A cause that fails both is reported once. */
export async function checkEras(
  modern: ModernClient,
  legacy: LegacyClient,
  report: Report,
): Promise<(ListedTool[] | undefined)[]> {
  const outcomes = [await orFailure(connectModern(modern)), await orFailure(connectLegacy(legacy))];
  const [modernCause, legacyCause] = outcomes.map((each) => each instanceof Failure && each.message);
  if (modernCause && modernCause === legacyCause) {
    report.error(`All clients fail. ${modernCause}`);
  } else {
    if (modernCause) report.error(`Clients of ${MODERN_VERSION} fail. ${modernCause}`);
    if (legacyCause) report.error(`Legacy clients fail. ${legacyCause}`);
  }
  return outcomes.map((each) => (each instanceof Failure ? undefined : each));
}
