import type { Notice } from '../protocol/notice.js';
import type { ClientCapabilities, Implementation, LoggingLevel } from '../protocol/types.js';
import type { Mirror } from '../schema/mirrors.js';
import type { JsonObject } from '../support/json.js';
import type { Call } from './call.js';
import type { Exchange } from './exchange.js';

/** What a client has said of itself. */
export interface ClientFacts {
  readonly protocolVersion: string;
  readonly clientInfo: Implementation | null;
  readonly capabilities: ClientCapabilities;
}

/** The client behind a call, as its era knows it. */
export interface Peer extends ClientFacts {
  /** The least severe log message that it wants, if it wants any. */
  readonly logLevel: LoggingLevel | undefined;
  /** Whether `structuredContent` has to be an object. */
  readonly needsObjectOutput: boolean;
  /** A client without a session cancels by hanging up, and names all that it can do in each request. */
  readonly hasSession: boolean;
  /** The `_meta` of the request that described it, where each request does. */
  readonly meta?: JsonObject;
  /** Where this client mirrors arguments into headers: throws unless they agree. */
  checkMirrors?(mirrors: readonly Mirror[], args: JsonObject, exchange: Exchange): void;
  /** Tells this client alone. Never rejects. */
  notify(notice: Notice, call: Call): Promise<void>;
}
