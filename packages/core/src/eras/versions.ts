import type { Exchange } from '../call/exchange.js';
import type { RpcMessage, RpcRequest } from '../protocol/envelope.js';
import { ErrorCode, McpError, Refusal } from '../protocol/errors.js';
import { isObject, quote } from '../support/json.js';

export const MODERN_VERSION = '2026-07-28';
/** Newest first. */
export const LEGACY_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'] as const;
/** The versions that the server offers. 2024-11-05 is only accepted, since its own HTTP transport is not served. */
export const SUPPORTED_VERSIONS: readonly string[] = [MODERN_VERSION, ...LEGACY_VERSIONS.slice(0, -1)];

/** The first revision that has each of these. Revisions are dates, so they compare as text. */
const INTRODUCED = {
  audio: '2025-03-26',
  resourceLinks: '2025-06-18',
  /** Forms with `mode`, titled choices and fields with several choices. */
  richForms: '2025-11-25',
  /** Several blocks in one message of a sampling request. */
  samplingArrays: '2025-11-25',
  /** The client takes an event without data, and comes back to a stream that the server has ended early. */
  polling: '2025-11-25',
} as const;

export function revisionHas(version: string, feature: keyof typeof INTRODUCED): boolean {
  return version >= INTRODUCED[feature];
}

/** The keys of `_meta` that stand in for the handshake. */
export const Meta = {
  protocolVersion: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  clientCapabilities: 'io.modelcontextprotocol/clientCapabilities',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
} as const;

export function isModernVersion(version: unknown): boolean {
  return version === MODERN_VERSION;
}

export function isLegacyVersion(version: unknown): boolean {
  return (LEGACY_VERSIONS as readonly unknown[]).includes(version);
}

export function unsupportedVersion(requested: string): McpError {
  return new McpError(
    ErrorCode.UnsupportedVersion,
    `Unsupported protocol version ${quote(requested)}. Name ${MODERN_VERSION} in each request, ` +
      `or send initialize for ${LEGACY_VERSIONS.join(', ')}.`,
    { supported: SUPPORTED_VERSIONS, requested },
  );
}

export function missingMeta(key: string): Refusal {
  return new Refusal(
    'malformed',
    ErrorCode.InvalidParams,
    `The request lacks params._meta["${key}"]. Send it with every request.`,
  );
}

export function versionOf({ meta }: Pick<RpcRequest, 'meta'>): string {
  const version = meta[Meta.protocolVersion];
  if (typeof version !== 'string') throw missingMeta(Meta.protocolVersion);
  return version;
}

/** The version that HTTP names beside a message. */
function declaredVersion({ channel, headers }: Exchange): string | undefined {
  return channel ? undefined : headers?.['mcp-protocol-version']?.toString();
}

export function checkSessionVersion(exchange: Exchange): void {
  const declared = declaredVersion(exchange);
  if (declared !== undefined && !isLegacyVersion(declared)) throw unsupportedVersion(declared);
}

/** Whether a message stands by itself. Any other starts a session, or belongs to one. */
export function isModernMessage(message: RpcMessage, hasSession: boolean, exchange: Exchange): boolean {
  const declared = declaredVersion(exchange);
  if (message.kind === 'request') {
    const named = message.meta[Meta.protocolVersion];
    if (named !== undefined && !isLegacyVersion(named)) return true;
    if (message.method === 'initialize') return false;
    if (isModernVersion(declared)) return true;
    if (hasSession) return false;
    if (named !== undefined || message.method === 'server/discover') return true;
    // A client may ping before its handshake.
    if (exchange.channel) return message.method !== 'ping';
  } else if (message.kind === 'notification') {
    const { _meta } = message.params;
    if (isObject(_meta) && isModernVersion(_meta[Meta.protocolVersion])) return true;
  }
  return !hasSession && declared !== undefined && !isLegacyVersion(declared);
}
