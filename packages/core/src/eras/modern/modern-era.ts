import { UNCACHED } from '../../catalog/cache-hints.js';
import { Call, type Peer } from '../../call/call.js';
import type { Exchange } from '../../call/exchange.js';
import { Cacheable } from '../../call/method-result.js';
import type { Method } from '../../call/method.js';
import type { OpenQuestion } from '../../call/asking/replay.js';
import { resultJson, Serialized, type Result } from '../../protocol/encode.js';
import type { RpcMessage, RpcRequest } from '../../protocol/envelope.js';
import { ErrorCode, invalidRequest, type McpError, type RefusalKind } from '../../protocol/errors.js';
import { readClientInfo, readLoggingLevel } from '../../protocol/params.js';
import type { CacheHints, ClientCapabilities, Implementation, LoggingLevel } from '../../protocol/types.js';
import type { Mirror } from '../../schema/mirrors.js';
import { isObject, type JsonObject } from '../../support/json.js';
import { Era, type EraParts } from '../era.js';
import {
  Meta,
  missingMeta,
  MODERN_VERSION,
  SUPPORTED_VERSIONS,
  unsupportedVersion,
  versionOf,
} from '../versions.js';
import { listen } from './listen.js';
import { checkParamHeaders, checkStandardHeaders } from './mirrored-headers.js';
import { RequestState } from './request-state.js';

const REFUSALS = new Map<number, RefusalKind>([
  [ErrorCode.MethodNotFound, 'not-found'],
  [ErrorCode.HeaderMismatch, 'malformed'],
  [ErrorCode.MissingCapability, 'malformed'],
  [ErrorCode.UnsupportedVersion, 'malformed'],
]);

function isLaterRound({ request: { params } }: Call): boolean {
  return params.requestState !== undefined || params.inputResponses !== undefined;
}

/** A 2026-07-28 client, of which nothing is known but what this one request says. */
class ModernClient implements Peer {
  readonly protocolVersion = MODERN_VERSION;
  readonly needsObjectOutput = false;
  readonly hasSession = false;
  readonly capabilities: ClientCapabilities;
  readonly logLevel: LoggingLevel | undefined;
  readonly #meta: JsonObject;

  constructor(request: RpcRequest) {
    const version = versionOf(request);
    if (version !== MODERN_VERSION) throw unsupportedVersion(version);
    const { meta } = request;
    const capabilities = meta[Meta.clientCapabilities];
    if (!isObject(capabilities)) throw missingMeta(Meta.clientCapabilities);

    const logLevel = meta[Meta.logLevel];
    this.logLevel = logLevel == null ? undefined : readLoggingLevel(logLevel);
    this.capabilities = capabilities;
    this.#meta = meta;
  }

  get clientInfo(): Implementation | null {
    return readClientInfo(this.#meta[Meta.clientInfo]);
  }

  checkMirrors(mirrors: readonly Mirror[], args: JsonObject, { channel, headers }: Exchange): void {
    if (headers && !channel) checkParamHeaders(headers, mirrors, args);
  }

  /** This era sends change notices only to those who listen. */
  async notify(): Promise<void> {}
}

/** 2026-07-28: each request stands alone, and a question is a reply that invites another request. */
export class ModernEra extends Era<Peer> {
  readonly #requestState: RequestState;
  readonly #meta: JsonObject;
  readonly #metaMember: string;

  constructor(parts: EraParts) {
    super(parts, false);
    const { name, version } = parts.settings.identity;
    this.#requestState = new RequestState(parts);
    this.#meta = { [Meta.serverInfo]: { name, version } };
    this.#metaMember = `"_meta":${JSON.stringify(this.#meta)}`;
  }

  accept(message: RpcMessage, exchange: Exchange): void {
    if (message.kind === 'notification') return exchange.acknowledge();
    if (message.kind === 'response') {
      throw invalidRequest('This revision has no responses from the client. Send answers in inputResponses.');
    }
    const method = this.methods.get(message.method);
    const { channel, headers } = exchange;
    if (headers && !channel) checkStandardHeaders(headers, message, method?.targetParam);
    this.parts.dispatcher.serve(new Call(message, new ModernClient(message), exchange, this), method);
  }

  continues({ request }: Call): boolean {
    return Boolean(request.params.requestState);
  }

  resume(call: Call): void {
    if (isLaterRound(call)) this.#requestState.resume(call);
  }

  async ask(call: Call, questions: ReadonlyMap<string, OpenQuestion>): Promise<JsonObject> {
    const inputRequests = Object.fromEntries([...questions].map(([key, { request }]) => [key, request]));
    return { resultType: 'input_required', inputRequests, requestState: this.#requestState.seal(call) };
  }

  errorCode(error: McpError): number {
    return error.code;
  }

  protected ownMethods(): Record<string, Method> {
    return {
      'server/discover': {
        isCacheable: true,
        passesOverload: true,
        serve: ({ call }) => this.#discover(call),
      },
      'subscriptions/listen': { passesOverload: true, serve: ({ call }) => listen(this.parts, call) },
    };
  }

  protected stamp(call: Call, result: Result, given: Required<CacheHints> | undefined): string {
    const hints = this.#cacheHints(call, given);
    if (
      !(result instanceof Serialized) &&
      (hints || result._meta !== undefined || result.resultType !== undefined)
    ) {
      const { resultType = 'complete', _meta } = result;
      return JSON.stringify({
        resultType,
        ...(resultType === 'complete' && hints),
        ...result,
        _meta: { ...this.#meta, ...(isObject(_meta) && _meta) },
      });
    }

    // The usual result has none of these members, so they are added to its JSON without a copy.
    const json = resultJson(result);
    const members = json.length > 2 ? `${json.slice(1, -1)},` : '';
    const hintMembers = hints ? `"ttlMs":${hints.ttlMs},"cacheScope":"${hints.cacheScope}",` : '';
    return `{"resultType":"complete",${members}${hintMembers}${this.#metaMember}}`;
  }

  protected refusalKind(error: McpError): RefusalKind | undefined {
    return REFUSALS.get(error.code);
  }

  #discover(call: Call): Cacheable {
    const { identity, instructions, cache } = this.parts.settings;
    const _meta = { [Meta.serverInfo]: identity };
    const result = {
      supportedVersions: SUPPORTED_VERSIONS,
      capabilities: this.capabilities(call),
      instructions,
      _meta,
    };
    return new Cacheable(structuredClone(result), cache);
  }

  #cacheHints(
    call: Call,
    given: Required<CacheHints> | undefined,
  ): { ttlMs: number; cacheScope: string } | undefined {
    if (!given && !this.methods.get(call.request.method)?.isCacheable) return undefined;
    const { ttlMs, scope } = (!isLaterRound(call) && given) || UNCACHED;
    return { ttlMs, cacheScope: call.isPrivate ? 'private' : scope };
  }
}
