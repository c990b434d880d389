import {
  originOf,
  storedCallerOf,
  UsageError,
  type Call,
  type ClientCapabilities,
  type ClientOrigin,
  type Implementation,
  type JsonObject,
  type RawHeaders,
  type RequestId,
  type SourceKeys,
  type SpanId,
  type StoredCaller,
} from '#core';
import type { AcceptedArguments } from '../accepted-arguments.js';

/** The tool that a task runs, and where its caller found it. */
export interface Target {
  readonly name: string;
  readonly arguments: unknown;
  readonly reading?: AcceptedArguments | undefined;
  /** The source of the tool, unless it is registered. */
  readonly sourceId?: string | undefined;
  /** Stored, since a source's `key` may give another later. */
  readonly sourceKeys?: SourceKeys | undefined;
}

/** What a task keeps of the call that made it. It is stored as sealed JSON. */
export interface StoredCall extends Target, StoredCaller {
  readonly requestId: RequestId;
  readonly protocolVersion: string;
  readonly clientInfo: Implementation | null;
  readonly capabilities: ClientCapabilities;
  readonly meta: JsonObject;
  readonly headers: RawHeaders | null;
  readonly span?: SpanId | undefined;
  readonly origin?: ClientOrigin | undefined;
}

/** Headers that carry a credential, or with which a proxy vouches for a caller. They are of no use to a later run. */
const CREDENTIAL_HEADER =
  /(^|-)(auth|authorization|cookie|token|secret|password|credentials?|jwt|assertion|api-?key|session(-id)?|oidc-data)$/;
/** A shorter one could be part of an innocent value by chance. */
const CREDENTIAL_LENGTH = 16;

function withoutCredentials(headers: RawHeaders): RawHeaders {
  const credential = String(headers.authorization).split(' ').at(-1)!;
  const isCopy = (value: unknown): boolean =>
    credential.length >= CREDENTIAL_LENGTH && String(value).includes(credential);
  return Object.fromEntries(
    Object.entries(headers).filter(([name, value]) => !CREDENTIAL_HEADER.test(name) && !isCopy(value)),
  );
}

/** The call as JSON. */
export function storeCall({ request, peer, exchange, caller, span }: Call, target: Target): string {
  const { headers } = exchange;
  const call: StoredCall = {
    requestId: request.id,
    ...target,
    protocolVersion: peer.protocolVersion,
    clientInfo: peer.clientInfo,
    capabilities: peer.capabilities,
    meta: request.meta,
    headers: headers && withoutCredentials(headers),
    ...storedCallerOf(caller),
    span: span && { traceId: span.traceId, spanId: span.spanId, traceFlags: span.traceFlags },
    origin: headers ? originOf(exchange) : undefined,
  };
  try {
    return JSON.stringify(call);
  } catch (cause) {
    throw new UsageError("A task stores its caller's claims, which are not JSON. Give plain data.", {
      cause,
    });
  }
}
