import {
  originOf,
  redact,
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
import type { Reading } from '../argument-reading.js';

/** The tool that a task runs, and where its caller found it. */
export interface Target {
  readonly name: string;
  readonly arguments: unknown;
  readonly reading?: Reading | undefined;
  /** The source of the tool, unless it is registered. */
  readonly sourceId?: string | undefined;
  /** Stored, since a worker lacks some of the claims that a source's `key` may read. */
  readonly sourceKeys?: SourceKeys | undefined;
}

/** What a task keeps of the call that made it. It is stored as JSON, under the version of the task's state. */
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

/** Headers that carry a credential, or with which a proxy vouches for a caller. */
const CREDENTIAL_HEADER =
  /auth|cookie|token|secret|passw|credential|jwt|session|signature|assertion|oidc|cert|(?<!idempotency-)key$/;
/** The names under which an app's own code keeps a credential among the caller's claims. */
const CREDENTIAL_CLAIM = /token$|secret|passw|credential|authorization|cookie|api.?key|^(jwt|bearer|raw)$/i;
/** A shorter one could be part of an innocent value by chance. */
const CREDENTIAL_LENGTH = 16;

/** No tool's name has a colon, so a worker of release 0.1.0, which knows no sources, leaves such a task alone. */
const FROM_SOURCE = 'source:';

export function readCall(json: string): StoredCall {
  const call = JSON.parse(json) as StoredCall;
  return call.name.startsWith(FROM_SOURCE) ? { ...call, name: call.name.slice(FROM_SOURCE.length) } : call;
}

/** The call as JSON, without credentials. */
export function storeCall({ request, peer, exchange, auth, span }: Call, target: Target): string {
  const { headers, hasVerifiedToken } = exchange;
  const credential = String(headers?.authorization ?? '')
    .split(' ')
    .at(-1)!;
  const holdsToken = (text: string): boolean =>
    hasVerifiedToken
      ? redact(text, headers) !== text
      : credential.length >= CREDENTIAL_LENGTH && text.includes(credential);
  const harmless = Object.entries(headers ?? {}).filter(
    ([name, value]) => !CREDENTIAL_HEADER.test(name) && !holdsToken(String(value)),
  );
  const claims = storeClaims(auth?.claims ?? {}, (text) => {
    if (!holdsToken(text)) return false;
    if (hasVerifiedToken) return true;
    // Nobody has checked this header, so a client could drop any claim by sending its value there.
    throw new UsageError(
      "A task stores its caller's claims, and one of them holds the request's token. " +
        'Name that claim "token", and it is left out.',
    );
  });
  const call: StoredCall = {
    requestId: request.id,
    ...target,
    name: target.sourceId === undefined ? target.name : FROM_SOURCE + target.name,
    protocolVersion: peer.protocolVersion,
    clientInfo: peer.clientInfo,
    capabilities: peer.capabilities,
    meta: request.meta,
    headers: headers && Object.fromEntries(harmless),
    ...storedCallerOf(exchange),
    auth: auth && { ...auth, claims },
    span: span && { traceId: span.traceId, spanId: span.spanId, traceFlags: span.traceFlags },
    origin: headers ? originOf(exchange) : undefined,
  };
  return JSON.stringify(call);
}

function storeClaims(claims: JsonObject, isSecret: (text: string) => boolean): JsonObject {
  let json: string;
  try {
    json = JSON.stringify(claims);
  } catch (cause) {
    throw new UsageError("A task stores its caller's claims, which are not JSON. Give plain data.", {
      cause,
    });
  }
  return JSON.parse(json, (name, value: unknown) => {
    const isCredential = typeof value === 'string' && (CREDENTIAL_CLAIM.test(name) || isSecret(value));
    return isCredential || isSecret(name) ? undefined : value;
  }) as JsonObject;
}
