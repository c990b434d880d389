import type { Dispatcher } from '../call/dispatcher.js';
import type { Exchange } from '../call/exchange.js';
import type { Services } from '../call/frame.js';
import type { LiveCallParts, LiveCalls } from '../call/live/live-calls.js';
import type { Method } from '../call/method.js';
import type { Peer } from '../call/peer.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Extensions } from '../extensions/extensions.js';
import type { RpcMessage, RpcRequest } from '../protocol/envelope.js';
import { Refusal, type McpError, type RefusalKind } from '../protocol/errors.js';
import type { CacheHints, Implementation } from '../protocol/types.js';
import type { Hub } from '../subscriptions/hub.js';
import type { WatchAccess } from '../subscriptions/watch-access.js';
import type { JsonObject } from '../support/json.js';
import type { MaybePromise } from '../support/maybe-promise.js';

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

/** All that differs between 2026-07-28 and the handshake revisions. One is chosen for each message. */
export abstract class Era<Client extends Peer> {
  protected readonly parts: EraParts;
  protected readonly methods: ReadonlyMap<string, Method<Client>>;
  protected readonly live: LiveCalls;
  readonly #hasSession: boolean;

  constructor(parts: EraParts, live: LiveCalls, hasSession: boolean) {
    this.live = live;
    this.parts = parts;
    this.methods = parts.extensions.methods(hasSession, { ...parts.catalogMethods, ...this.ownMethods() });
    this.#hasSession = hasSession;
    // This throws at once if two extensions have the same id.
    parts.extensions.capabilities(hasSession);
  }

  /** Takes a message from its arrival to its reply. Throws or rejects if it turns the message away. */
  abstract accept(message: RpcMessage, exchange: Exchange): MaybePromise<void>;
  protected abstract ownMethods(): Record<string, Method<Client>>;

  protected capabilities(exchange: Exchange): JsonObject {
    const base = exchange.mount.buffersReplies ? BUFFERED_CAPABILITIES : BASE_CAPABILITIES;
    const extensions = this.parts.extensions.capabilities(this.#hasSession);
    const all = { ...base, ...this.parts.extensions.rootCapabilities(this.#hasSession) };
    return Object.keys(extensions).length > 0 ? { ...all, extensions } : all;
  }
}

/** The kind of refusal, if any, as which a transport sends the error of a call. */
export function refusalKindOf(error: McpError, { method }: RpcRequest): RefusalKind | undefined {
  if (!(error instanceof Refusal)) return undefined;
  // A proxy may send an unavailable request again, which must not happen to a tool that has begun its work.
  return error.kind === 'unavailable' && method === 'tools/call' ? undefined : error.kind;
}
