import type { Exchange } from '../../call/exchange.js';
import type { Peer } from '../../call/peer.js';
import { readClientInfo, readLoggingLevel } from '../../protocol/params.js';
import type { ClientCapabilities, Implementation, LoggingLevel } from '../../protocol/types.js';
import type { Mirror } from '../../schema/mirrors.js';
import { isObject, type JsonObject } from '../../support/json.js';
import { Meta, missingMeta, MODERN_VERSION, unsupportedVersion, versionOf } from '../versions.js';
import { checkParamHeaders } from './mirrored-headers.js';

/** A 2026-07-28 client, of which nothing is known but what the `_meta` of one request says. */
export class ModernClient implements Peer {
  readonly protocolVersion: string = MODERN_VERSION;
  readonly needsObjectOutput = false;
  readonly hasSession = false;
  readonly capabilities: ClientCapabilities;
  readonly logLevel: LoggingLevel | undefined;
  readonly meta: JsonObject;

  constructor(request: { readonly meta: JsonObject }) {
    const version = versionOf(request);
    if (version !== MODERN_VERSION) throw unsupportedVersion(version);
    const { meta } = request;
    const capabilities = meta[Meta.clientCapabilities];
    if (!isObject(capabilities)) throw missingMeta(Meta.clientCapabilities);

    const logLevel = meta[Meta.logLevel];
    this.logLevel = logLevel == null ? undefined : readLoggingLevel(logLevel);
    this.capabilities = capabilities;
    this.meta = meta;
  }

  get clientInfo(): Implementation | null {
    return readClientInfo(this.meta[Meta.clientInfo]);
  }

  checkMirrors(mirrors: readonly Mirror[], args: JsonObject, { channel, headers }: Exchange): void {
    if (headers && !channel) checkParamHeaders(headers, mirrors, args);
  }

  /** This era sends change notices only to those who listen. */
  async notify(): Promise<void> {}
}
