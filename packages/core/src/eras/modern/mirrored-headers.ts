import { isUtf8 } from 'node:buffer';
import type { RawHeaders } from '../../call/headers.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import { ErrorCode, Refusal } from '../../protocol/errors.js';
import type { Mirror } from '../../schema/mirrors.js';
import { isObject, quote, type JsonObject } from '../../support/json.js';
import { isModernVersion, versionOf } from '../versions.js';

const BASE64_START = '=?base64?';
const BASE64_END = '?=';
const PLAIN_VALUE = /^[\t\x20-\x7e]*$/;
const DECIMAL = /^-?\d+(?:\.\d+)?(?:e[+-]?\d+)?$/i;

/** The text that a header value stands for, or `undefined` if it is malformed. */
function decodeHeaderValue(value: string): string | undefined {
  const isEncoded =
    value.startsWith(BASE64_START) &&
    value.endsWith(BASE64_END) &&
    value.length >= BASE64_START.length + BASE64_END.length;
  if (!isEncoded) return PLAIN_VALUE.test(value) ? value : undefined;

  const encoded = value.slice(BASE64_START.length, -BASE64_END.length);
  const bytes = Buffer.from(encoded, 'base64');
  return bytes.toString('base64') === encoded && isUtf8(bytes) ? bytes.toString() : undefined;
}

/** A proxy may have routed on these headers, so they must say what the body says. */
export function checkStandardHeaders(
  headers: RawHeaders,
  request: RpcRequest,
  nameParam: string | undefined,
): void {
  const version = versionOf(request);
  const { 'mcp-protocol-version': versionHeader, 'mcp-method': methodHeader } = headers;
  if (versionHeader !== version) throw mismatch('MCP-Protocol-Version', versionHeader, version);
  // Which other headers an unknown version needs is not known, and it is about to be refused.
  if (!isModernVersion(version)) return;
  if (methodHeader !== request.method) throw mismatch('Mcp-Method', methodHeader, request.method);

  const name = nameParam && request.params[nameParam];
  if (typeof name === 'string') checkMirror('Mcp-Name', headers['mcp-name'], name);
}

export function checkParamHeaders(headers: RawHeaders, mirrors: readonly Mirror[], args: JsonObject): void {
  for (const { header, path } of mirrors) {
    const value = path.reduce<unknown>(
      (parent, key) => (isObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined),
      args,
    );
    // An object cannot be mirrored, and its schema will give the clearer error.
    const expectsNone = value === undefined || typeof value === 'object';
    if (!expectsNone || headers[header] !== undefined) checkMirror(header, headers[header], value);
  }
}

function checkMirror(name: string, header: RawHeaders[string], value: unknown): void {
  const text = typeof header === 'string' ? decodeHeaderValue(header) : undefined;
  if (text === undefined || !standsFor(text, value)) throw mismatch(name, header, value);
}

function standsFor(text: string, value: unknown): boolean {
  if (typeof value === 'number') return DECIMAL.test(text) && Number(text) === value;
  return text === (typeof value === 'boolean' ? String(value) : value);
}

function mismatch(name: string, header: RawHeaders[string], value: unknown): Refusal {
  return new Refusal(
    'malformed',
    ErrorCode.HeaderMismatch,
    `Header mismatch: ${name} is ${header === undefined ? 'missing' : quote(header)}, and the body has ` +
      `${quote(value)}. Send the same value in both, as ${BASE64_START}…${BASE64_END} unless it is plain ASCII.`,
  );
}
