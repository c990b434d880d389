import type { Dispatcher } from '../call/dispatcher.js';
import type { Exchange } from '../call/exchange.js';
import type { Services } from '../call/frame.js';
import type { LiveCallParts, LiveCalls } from '../call/live/live-calls.js';
import type { Method } from '../call/method.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Extensions } from '../extensions/extensions.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { Refusal, type McpError, type RefusalKind } from '../protocol/errors.js';
import type { CacheHints, Implementation } from '../protocol/types.js';
import type { Hub } from '../subscriptions/hub.js';
import type { WatchAccess } from '../subscriptions/watch-access.js';
import type { JsonObject } from '../support/json.js';

export interface EraSettings {
  readonly identity: Implementation;
  readonly instructions: string | undefined;
  readonly cache: Required<CacheHints>;
  readonly exposeErrors: boolean;
  readonly sessionTtlMs: number;
  readonly requestStateTtlMs: number;
}

/** The parts of a server that an era works with. */
export interface EraParts extends LiveCallParts {
  readonly settings: EraSettings;
  readonly catalog: Catalog;
  /** The methods that every era has. */
  readonly catalogMethods: Readonly<Record<string, Method>>;
  readonly hub: Hub;
  readonly watchAccess: WatchAccess;
  readonly dispatcher: Dispatcher;
  readonly extensions: Extensions;
  readonly services: Services;
  readonly live: LiveCalls;
}

/** Every capability is always declared, since the catalog can gain its first item of a kind at any time. */
const BASE_CAPABILITIES: JsonObject = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

/** Notices and log messages need a stream. */
const BUFFERED_CAPABILITIES: JsonObject = { tools: {}, prompts: {}, resources: {}, completions: {} };

export function capabilitiesOf(
  { extensions }: EraParts,
  { mount }: Exchange,
  hasSession: boolean,
): JsonObject {
  const base = mount.buffersReplies ? BUFFERED_CAPABILITIES : BASE_CAPABILITIES;
  return { ...base, ...extensions.capabilities(hasSession) };
}

/** The kind of refusal, if any, as which a transport sends the error of a call. */
export function refusalKindOf(error: McpError, { method }: RpcRequest): RefusalKind | undefined {
  if (!(error instanceof Refusal)) return undefined;
  // A proxy may send an unavailable request again, which must not happen to a tool that has begun its work.
  return error.kind === 'unavailable' && method === 'tools/call' ? undefined : error.kind;
}
