export const ErrorCode = {
  ParseError: -32700,
  InvalidRequest: -32600,
  MethodNotFound: -32601,
  InvalidParams: -32602,
  InternalError: -32603,
  HeaderMismatch: -32020,
  MissingCapability: -32021,
  UnsupportedVersion: -32022,
  /** These two exist only in the revisions that have sessions. */
  ResourceNotFound: -32002,
  UrlRequired: -32042,
} as const;

/** Fails the request with this JSON-RPC error. The client sees the message and the data. */
export class McpError extends Error {
  override name = 'McpError';
  /** The JSON-RPC error code. Codes of your own belong outside -32768 to -32000. */
  readonly code: number;
  /** Sent as the error's `data`. */
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown, options?: ErrorOptions) {
    super(message, options);
    if (!Number.isSafeInteger(code)) {
      throw new TypeError('An McpError needs an integer code: new McpError(code, message, data).');
    }
    this.code = code;
    this.data = data;
  }
}

/** Gives the model an `isError` result with this message, which it can read and act on. */
export class ToolError extends Error {
  override name = 'ToolError';
}

/** Says that no resource has this URI, with the error code of the client's revision. */
export class ResourceNotFoundError extends McpError {
  override name = 'ResourceNotFoundError';

  constructor(uri: string) {
    super(ErrorCode.InvalidParams, `Resource not found: ${uri}`, { uri });
  }
}

/** A handler misused this library. The message holds nothing private, so it is both logged and sent. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** Why a request was turned away. A transport that has statuses maps each kind to one. */
export type RefusalKind =
  | 'malformed'
  | 'unauthenticated'
  | 'forbidden'
  | 'not-found'
  | 'wrong-method'
  | 'not-acceptable'
  | 'too-large'
  | 'unsupported-type'
  | 'internal'
  | 'unavailable';

/** An error that is a refusal of the same kind in every era. */
export class Refusal extends McpError {
  readonly kind: RefusalKind;

  constructor(kind: RefusalKind, code: number, message: string, options?: ErrorOptions) {
    super(code, message, undefined, options);
    this.kind = kind;
  }
}

export function invalidRequest(message: string, kind: RefusalKind = 'malformed'): Refusal {
  return new Refusal(kind, ErrorCode.InvalidRequest, message);
}

export function invalidParams(message: string): McpError {
  return new McpError(ErrorCode.InvalidParams, message);
}

/** The request was fine, and may succeed later or on another replica. */
export function unavailable(message: string, cause?: unknown): Refusal {
  return new Refusal(
    'unavailable',
    ErrorCode.InternalError,
    message,
    cause === undefined ? undefined : { cause },
  );
}

/** Not a `Refusal` of the kind `unavailable`, whose 503 would invite a retry that cannot succeed. */
export function noStreams(): McpError {
  return new McpError(
    ErrorCode.InvalidRequest,
    'This needs a stream, and this endpoint has none (streams: false). It cannot tell of changes, ' +
      'and it can ask a question only of a client that speaks 2026-07-28.',
  );
}

export function tooLarge(limit: number): Refusal {
  return invalidRequest(
    `The message is larger than ${limit} bytes. Send less, or raise the server's bodyLimit option.`,
    'too-large',
  );
}
