import { countValues, scanJson } from '../support/count-values.js';
import { isObject, type JsonObject } from '../support/json.js';
import { ErrorCode, invalidRequest, Refusal } from './errors.js';
import { LIMITS } from './limits.js';
import type { RequestId } from './types.js';

export interface RpcRequest {
  readonly kind: 'request';
  readonly id: RequestId;
  readonly method: string;
  readonly params: JsonObject;
  readonly meta: JsonObject;
}

export interface RpcNotification {
  readonly kind: 'notification';
  readonly method: string;
  readonly params: JsonObject;
}

export interface RpcResponse {
  readonly kind: 'response';
  readonly id: RequestId | undefined;
  readonly result: JsonObject | undefined;
  readonly error: JsonObject | undefined;
}

export type RpcMessage = RpcRequest | RpcNotification | RpcResponse;

const NO_MEMBERS: JsonObject = Object.freeze({});
/** Strict, since text in another encoding would otherwise reach a tool with its letters replaced. */
const utf8 = new TextDecoder('utf-8', { fatal: true });
/** Any of the key's characters can be written as an escape. */
const MAY_SPELL_PROTO = /__proto__|\\u00[5-7]/;
const ID_TEXT = /^\s*(?:"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*)/;

export function notJson(cause = 'it could not be parsed'): Refusal {
  return new Refusal(
    'malformed',
    ErrorCode.ParseError,
    `The message is not valid JSON: ${cause}. Send one JSON-RPC message, in UTF-8.`,
  );
}

/** A message that has more values than `maxValues`. It may not have been parsed, so this carries its id. */
export class TooManyValues extends Refusal {
  readonly id: RequestId | undefined;

  constructor(maxValues: number, id: RequestId | undefined) {
    super(
      'too-large',
      ErrorCode.InvalidRequest,
      `The message has more than ${maxValues} JSON values. Send fewer items, or raise the server's maxValues option.`,
    );
    this.id = id;
  }
}

/** Parses text or bytes. Anything else is taken to be what a host's own parser made of them. */
export function parseJson(body: unknown = '', maxValues: number): unknown {
  if (typeof body !== 'string' && !(body instanceof Uint8Array)) {
    if (countValues(body) > maxValues) throw new TooManyValues(maxValues, idOf(body));
    return body;
  }
  if (body.length === 0) throw notJson('it is empty');
  try {
    return parseWithin(typeof body === 'string' ? body : utf8.decode(body), maxValues);
  } catch (error) {
    if (error instanceof TooManyValues) throw error;
    throw notJson(error instanceof SyntaxError ? error.message : 'it is compressed, or in another encoding');
  }
}

/** Parses bytes for the app's own hooks, which see the value before `readMessage` has made it safe to merge. */
export function parseForHooks(bytes: Uint8Array, maxValues: number): unknown {
  const text = utf8.decode(bytes);
  const value = parseWithin(text, maxValues);
  if (MAY_SPELL_PROTO.test(text)) sanitize(value);
  return value;
}

function parseWithin(text: string, maxValues: number): unknown {
  // Each value after the first takes at least two characters, so a short text needs no count.
  if (text.length > 2 * maxValues) {
    const { values, idAt = text.length } = scanJson(text);
    if (values > maxValues) {
      const [json = 'null'] = ID_TEXT.exec(text.slice(idAt, idAt + 2 * LIMITS.idLength)) ?? [];
      throw new TooManyValues(maxValues, idOf({ id: JSON.parse(json) as unknown }));
    }
  }
  return JSON.parse(text);
}

/** Makes parsed JSON safe to walk and to merge, by deleting `__proto__` keys in place. Gives false if it is nested too deep. */
export function sanitize(value: unknown, levelsLeft: number = LIMITS.nestingDepth): boolean {
  return typeof value !== 'object' || value === null || sanitizeMembers(value as JsonObject, levelsLeft);
}

/** Apart from `sanitize`, so that V8 can inline that and a string or a number costs no call. */
function sanitizeMembers(members: JsonObject, levelsLeft: number): boolean {
  if (levelsLeft === 0) return false;
  let isShallow = true;
  if (Array.isArray(members)) {
    for (const item of members) isShallow = sanitize(item, levelsLeft - 1) && isShallow;
    return isShallow;
  }
  for (const key in members) {
    if (key === '__proto__') delete members[key];
    else isShallow = sanitize(members[key], levelsLeft - 1) && isShallow;
  }
  return isShallow;
}

/** Larger integers have been rounded by the JSON parser, and could not be echoed. */
export function isRequestId(value: unknown): value is RequestId {
  return typeof value === 'string' ? value.length <= LIMITS.idLength : Number.isSafeInteger(value);
}

/** The id that an error about this value should carry, if it has a usable one. */
export function idOf(value: unknown): RequestId | undefined {
  return isObject(value) && isRequestId(value.id) ? value.id : undefined;
}

/** Whether a value that has not been checked yet asks for a reply. */
export function isRequest(value: unknown): value is JsonObject {
  return idOf(value) !== undefined && 'method' in (value as object);
}

/** Checks that a parsed value is one JSON-RPC message. */
export function readMessage(value: unknown): RpcMessage {
  if (!isObject(value) || value.jsonrpc !== '2.0') {
    throw invalidRequest('The message is not JSON-RPC. Send an object with "jsonrpc": "2.0".');
  }
  if (!sanitize(value)) {
    throw invalidRequest(`The message is nested more than ${LIMITS.nestingDepth} levels deep. Flatten it.`);
  }

  const { id, method } = value;
  const params = meansNoParams(value.params) ? NO_MEMBERS : value.params;
  if (typeof method !== 'string') return readResponse(value);
  if (!isObject(params)) throw invalidRequest('"params" must be an object, or be left out.');
  if (id === undefined) return { kind: 'notification', method, params };
  if (!isRequestId(id)) {
    throw invalidRequest(
      `"id" must be an integer below 2^53 or a string of at most ${LIMITS.idLength} characters.`,
    );
  }
  const meta = isObject(params._meta) ? params._meta : NO_MEMBERS;
  return { kind: 'request', id, method, params, meta };
}

/** Some clients write `null`, and PHP and Lua write an empty map as `[]`. */
function meansNoParams(params: unknown): boolean {
  return params == null || (Array.isArray(params) && params.length === 0);
}

function readResponse(value: JsonObject): RpcResponse {
  const result = isObject(value.result) ? value.result : undefined;
  const error = isObject(value.error) ? value.error : undefined;
  if (value.method !== undefined || (!result && !error)) {
    throw invalidRequest('The message needs a "method" that is a string, or a "result" or "error" object.');
  }
  return { kind: 'response', id: idOf(value), result, error };
}
