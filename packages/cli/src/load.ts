import { McpServer } from '#core';
import { entryPath } from './entry.js';
import { describeError, CommandError } from './errors.js';
import { importSource } from './typescript/import-source.js';

/** A file that loads well, and is not a server's. */
export class NoServer extends CommandError {}

type Exports = Record<string, unknown> | null | undefined;

const ONLY_EXPORT = 'The file should only build the server and export it. Keep app.listen() in another file.';

function loadFailure(file: string, error: unknown): CommandError {
  const reason = describeError(error);
  const advice = reason.includes('listen EADDRINUSE') ? [ONLY_EXPORT] : [];
  return new CommandError([`Could not load ${file}.`, reason, ...advice].join('\n'));
}

function noServer(file: string, exports: Exports): NoServer {
  const name = Object.keys(exports ?? {}).find((key) => exports?.[key] instanceof McpServer) ?? 'mcp';
  const advice =
    exports?.default?.constructor?.name === McpServer.name
      ? 'Its default export comes from another package, or another copy of mcp-mount (see "npm ls mcp-mount").'
      : `End it with: export default ${name};`;
  return new NoServer(`${file} does not export an McpServer as its default. ${advice}`);
}

/** Runs the user's file, and gives its default export. */
export async function loadServer(file: string): Promise<McpServer> {
  const exports = (await importSource(entryPath(file)).catch((error: unknown) => {
    throw loadFailure(file, error);
  })) as Exports;
  if (exports?.default instanceof McpServer) return exports.default;
  throw noServer(file, exports);
}

/** Runs the lifespan, so that its failure shows before anything is served. */
export async function startServer(server: McpServer): Promise<void> {
  await server.start().catch((error: unknown) => {
    throw new CommandError(`The server could not start.\n${describeError(error)}`);
  });
}
