import type { Replicas } from '../backend/replicas.js';
import type { Sealer } from '../backend/sealer.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Call, Delivery, Ending, Peer } from '../call/call.js';
import type { Exchange } from '../call/exchange.js';
import { Cacheable, Streaming } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { Dispatcher } from '../call/dispatcher.js';
import type { Extensions } from '../extensions/extensions.js';
import type { OpenQuestion } from '../call/asking/replay.js';
import { encodeError, encodeResult, type Result } from '../protocol/encode.js';
import type { RpcMessage } from '../protocol/envelope.js';
import { McpError, Refusal, type RefusalKind } from '../protocol/errors.js';
import type { CacheHints, Implementation } from '../protocol/types.js';
import type { Hub } from '../subscriptions/hub.js';
import type { WatchAccess } from '../subscriptions/watch-access.js';
import type { JsonObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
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
export interface EraParts {
  readonly settings: EraSettings;
  readonly catalog: Catalog;
  /** The methods that every era has. */
  readonly catalogMethods: Readonly<Record<string, Method>>;
  readonly hub: Hub;
  readonly watchAccess: WatchAccess;
  readonly dispatcher: Dispatcher;
  readonly extensions: Extensions;
  readonly replicas: Replicas;
  readonly sealer: Sealer;
  readonly log: Logger;
}

/** Everything is declared always, since the catalog can gain its first item of a kind at any time. */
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
export abstract class Era<Client extends Peer> implements Delivery {
  protected readonly parts: EraParts;
  protected readonly methods: ReadonlyMap<string, Method<Client>>;
  readonly #hasSession: boolean;

  constructor(parts: EraParts, hasSession: boolean) {
    this.parts = parts;
    this.methods = parts.extensions.methods(hasSession, { ...parts.catalogMethods, ...this.ownMethods() });
    this.#hasSession = hasSession;
    // This throws at once if two extensions have the same id.
    parts.extensions.capabilities(hasSession);
  }

  /** Takes a message from its arrival to its reply. Throws or rejects if it turns the message away. */
  abstract accept(message: RpcMessage, exchange: Exchange): MaybePromise<void>;
  abstract ask(call: Call, questions: ReadonlyMap<string, OpenQuestion>): Promise<JsonObject | undefined>;
  abstract errorCode(error: McpError): number;
  protected abstract ownMethods(): Record<string, Method<Client>>;
  /** The result as JSON, in the form that this era's clients expect. */
  protected abstract stamp(call: Call, result: Result, hints: Required<CacheHints> | undefined): string;
  /** The kind of refusal that this era takes an ordinary error for, if any. */
  protected abstract refusalKind(error: McpError): RefusalKind | undefined;

  deliver(call: Call, ending: Ending): void {
    if (ending === undefined) this.replyPath(call).reply(undefined);
    else if (ending instanceof McpError) this.#fail(call, ending);
    else if (ending instanceof Streaming) ending.open();
    else {
      const json =
        ending instanceof Cacheable
          ? this.stamp(call, ending.result, ending.hints)
          : this.stamp(call, ending, undefined);
      this.replyPath(call).reply(encodeResult(call.request.id, json));
    }
  }

  protected replyPath({ exchange }: Call): Pick<Exchange, 'reply' | 'fail'> {
    return exchange;
  }

  protected capabilities({ exchange }: Call): JsonObject {
    const base = exchange.mount.buffersReplies ? BUFFERED_CAPABILITIES : BASE_CAPABILITIES;
    const extensions = this.parts.extensions.capabilities(this.#hasSession);
    return Object.keys(extensions).length > 0 ? { ...base, extensions } : base;
  }

  #fail(call: Call, error: McpError): void {
    const { request } = call;
    const json = encodeError(request.id, error, this.errorCode(error));
    const kind = error instanceof Refusal ? error.kind : this.refusalKind(error);
    // A proxy may send an unavailable request again, which must not happen to a tool that has begun its work.
    this.replyPath(call).fail(
      json,
      error,
      kind === 'unavailable' && request.method === 'tools/call' ? undefined : kind,
    );
  }
}
