import type { Backend } from '../backend/backend.js';
import { readCacheHints } from '../catalog/cache-hints.js';
import type { ItemSettings } from '../catalog/namespace.js';
import type { CallReport } from '../call/types.js';
import type { EraSettings } from '../eras/era.js';
import type { ExtensionServerOptions } from '../extensions/built-in.js';
import type { Extension } from '../extensions/extension.js';
import type { ToolSettings } from '../methods/tools.js';
import type { CacheHints, Icon } from '../protocol/types.js';
import { isStringArray } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { wholeNumber } from '../support/options.js';

/** The options of a server, except `lifespan`. Only `name` is required. */
export interface BaseOptions extends ExtensionServerOptions {
  /** Names the server to clients, and keeps its shared state apart from other servers'. */
  name: string;
  /** Default: `'0.0.0'`. */
  version?: string;
  /** A name for people. */
  title?: string;
  /** What the server is for, which a client may show to its user. */
  description?: string;
  /** The address of a page about the server. */
  websiteUrl?: string;
  /** Tells the model how to use the server. */
  instructions?: string;
  icons?: Icon[];
  /** Default: Fastify's request logger where it is enabled, otherwise warnings and errors on stderr. */
  logger?: Logger;
  /** Default: `false`, so the client sees only a reference to an unexpected throw, which is also in the log. */
  exposeErrors?: boolean;
  /** Default: `'result'`, an `isError` result that a model can recover from. `'error'` is JSON-RPC -32602. */
  unknownTool?: 'result' | 'error';
  /** Default: `true`, which repairs arguments that the schema would refuse and that have one reading. */
  lenientArguments?: boolean;
  /** Further undeclared arguments that tools drop and do not refuse, for a client that adds its own. Default: none. */
  ignoreArguments?: readonly string[];
  /** The hints on lists and discovery. Default: `{ ttlMs: 0, scope: 'private' }`. */
  cache?: CacheHints;
  /** Entries in one page of a list. Default: 1,000 for tools, since some clients read only one page, and otherwise 200. */
  pageSize?: number;
  /** How long a tool call may take, without its waits for answers, unless the tool has its own `timeoutMs`. Default: no limit. */
  timeoutMs?: number;
  /** Strings of 32 bytes or more. The first seals, and all open. Default: one shared through the backend. */
  secrets?: readonly string[];
  /** How long a legacy session lasts. Default: 30 days. */
  sessionTtlMs?: number;
  /** How long a paused call waits for an answer, unless its item has its own `pauseMs`. Default: 10 minutes. */
  pauseMs?: number;
  /** The default for items' `replay`, with which a question makes the handler run again. Default: `false`. */
  replay?: boolean;
  /** Told once when a tool call has ended. What it throws is logged. */
  onCall?: (call: CallReport) => unknown;
  /** How long a question waits for its answer under `replay`. Default: 1 hour. */
  requestStateTtlMs?: number;
  /** How many rounds of questions one call may ask. Default: 32. */
  maxRounds?: number;
  /** What replicas share. Default: the memory of this process. */
  backend?: Backend;
  /** From `defineExtension`, `skills` or `toolSearch`. Default: none. */
  extensions?: readonly Extension[];
}

export const SERVER_OPTIONS: readonly (keyof BaseOptions | 'lifespan')[] = [
  'name',
  'version',
  'title',
  'description',
  'websiteUrl',
  'instructions',
  'icons',
  'lifespan',
  'logger',
  'exposeErrors',
  'unknownTool',
  'lenientArguments',
  'ignoreArguments',
  'cache',
  'pageSize',
  'timeoutMs',
  'secrets',
  'sessionTtlMs',
  'pauseMs',
  'replay',
  'onCall',
  'requestStateTtlMs',
  'maxRounds',
  'backend',
  'extensions',
];

export interface Settings extends EraSettings, ToolSettings, ItemSettings {
  readonly maxRounds: number;
  readonly secrets: readonly string[] | undefined;
}

const HOUR_MS = 60 * 60 * 1000;
const SECRET_BYTES = 32;

export function readSettings(options: BaseOptions): Settings {
  if (typeof options?.name !== 'string' || options.name === '') {
    throw new TypeError("A server needs a name: new McpServer({ name: 'Bookshop' }).");
  }
  const {
    name,
    version = '0.0.0',
    title,
    description,
    websiteUrl,
    icons,
    unknownTool = 'result',
    secrets,
  } = options;
  if (unknownTool !== 'result' && unknownTool !== 'error') {
    throw new TypeError("unknownTool must be 'result' or 'error'.");
  }
  if (websiteUrl !== undefined && !(typeof websiteUrl === 'string' && URL.canParse(websiteUrl))) {
    throw new TypeError("websiteUrl must be an absolute URL, as 'https://shop.example' is.");
  }
  if (secrets !== undefined && !areStrong(secrets)) {
    throw new TypeError(
      `secrets must be an array of strings of ${SECRET_BYTES} bytes or more. Make one with: openssl rand -base64 32`,
    );
  }
  return {
    identity: { name, version, title, description, websiteUrl, icons },
    instructions: options.instructions,
    exposeErrors: options.exposeErrors ?? false,
    unknownTool,
    lenientArguments: options.lenientArguments ?? true,
    ignoreArguments: options.ignoreArguments ?? [],
    cache: readCacheHints('McpServer', options.cache),
    pageSize: wholeNumber('pageSize', options.pageSize, undefined),
    timeoutMs: wholeNumber('timeoutMs', options.timeoutMs, undefined),
    secrets,
    sessionTtlMs: wholeNumber('sessionTtlMs', options.sessionTtlMs, 30 * 24 * HOUR_MS),
    pauseMs: wholeNumber('pauseMs', options.pauseMs, undefined),
    replay: options.replay,
    onCall: options.onCall,
    requestStateTtlMs: wholeNumber('requestStateTtlMs', options.requestStateTtlMs, HOUR_MS),
    maxRounds: wholeNumber('maxRounds', options.maxRounds, 32),
  };
}

function areStrong(secrets: unknown): boolean {
  return (
    isStringArray(secrets) &&
    secrets.length > 0 &&
    secrets.every((each) => Buffer.byteLength(each) >= SECRET_BYTES)
  );
}
