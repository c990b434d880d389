import type { Call, Peer } from '../../context/call.js';
import type { Auth } from '../../protocol/auth.js';
import { invalidRequest } from '../../protocol/errors.js';
import type { Notice } from '../../protocol/notice.js';
import type { ClientCapabilities, Implementation, LoggingLevel } from '../../protocol/types.js';
import type { SessionFacts } from './session-token.js';

/** The last revision with JSON-RPC batches, and the last without resource links. */
const OLDEST_VERSION = '2025-03-26';

/** A client of a handshake revision. Its kinds differ in where they keep what changes. */
export abstract class LegacySession implements Peer {
  readonly needsObjectOutput = true;
  readonly hasSession = true;
  readonly facts: SessionFacts;
  /** Until the client sets a level, it gets every message. */
  logLevel: LoggingLevel = 'debug';

  constructor(facts: SessionFacts) {
    this.facts = facts;
  }

  abstract notify(notice: Notice, call: Call): Promise<void>;
  abstract setLogLevel(level: LoggingLevel): Promise<void>;
  abstract setWatched(uri: string, isWatched: boolean, auth?: Auth | null): Promise<void>;

  get protocolVersion(): string {
    return this.facts.protocolVersion;
  }

  get capabilities(): ClientCapabilities {
    return this.facts.capabilities;
  }

  get clientInfo(): Implementation | null {
    return this.facts.clientInfo;
  }

  get knowsResourceLinks(): boolean {
    return this.protocolVersion !== OLDEST_VERSION;
  }
}

export function checkMayBatch(session: LegacySession | undefined): asserts session is LegacySession {
  if (session?.protocolVersion === OLDEST_VERSION) return;
  throw invalidRequest(`Only a ${OLDEST_VERSION} session may send a batch. Send each message by itself.`);
}
