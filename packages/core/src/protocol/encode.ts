import { isObject, type JsonObject } from '../support/json.js';
import type { McpError } from './errors.js';
import type { RequestId } from './types.js';

/** A result that was turned into JSON ahead of the request. */
export class Serialized {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

export type Result = JsonObject | Serialized;

/** An escaped backslash is matched too, so that the text after it is not taken for an escape. */
const ESCAPED_SURROGATE = /\\\\|\\ud[89a-f][\da-f]{2}/g;

/**
 * Replaces each lone surrogate with U+FFFD. Cutting a string can split an emoji, and strict parsers refuse
 * the whole message over the half. `JSON.stringify` escapes no other surrogates, so one search finds them.
 */
export function wellFormed(json: string): string {
  if (!json.includes('\\ud')) return json;
  return json.replace(ESCAPED_SURROGATE, (match) => (match.length === 2 ? match : '\ufffd'));
}

/** JSON for a client. */
export function encodeJson(value: unknown): string {
  return wellFormed(JSON.stringify(value));
}

export function resultJson(result: Result): string {
  if (result instanceof Serialized) return result.json;
  const text = onlyTextOf(result);
  if (text === undefined) return JSON.stringify(result);
  return `{"content":[{"type":"text","text":${JSON.stringify(text)}}]}`;
}

/** The text of a result that has nothing else, as most tools give. V8 encodes a string much faster than its wrappers. */
function onlyTextOf(result: JsonObject): string | undefined {
  const { content } = result;
  if (!Array.isArray(content) || content.length !== 1 || Object.keys(result).length !== 1) return undefined;
  const block: unknown = content[0];
  const isText = isObject(block) && block.type === 'text' && Object.keys(block).length === 2;
  return isText && typeof block.text === 'string' ? block.text : undefined;
}

export function encodeResult(id: RequestId, json: string): string {
  return wellFormed(
    `{"jsonrpc":"2.0","id":${typeof id === 'number' ? id : JSON.stringify(id)},"result":${json}}`,
  );
}

export function encodeError(id: RequestId | undefined, error: McpError, code: number = error.code): string {
  return encodeJson({ jsonrpc: '2.0', id, error: { code, message: error.message, data: error.data } });
}

export function encodeNotification(method: string, params?: JsonObject): string {
  return encodeJson({ jsonrpc: '2.0', method, params });
}
