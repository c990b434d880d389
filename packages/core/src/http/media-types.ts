import type { RawHeaders } from '../call/headers.js';
import { invalidRequest } from '../protocol/errors.js';
import { quote } from '../support/json.js';

export const EVENT_STREAM = 'text/event-stream';
export const JSON_REPLY_TYPE = 'application/json; charset=utf-8';
const JSON_TYPE = 'application/json';
const JSON_CONTENT = /^\s*application\/json\s*(?:;|$)/i;

export interface Accepted {
  readonly json: boolean;
  readonly stream: boolean;
}

/** Nearly every request has the same `Accept` as the one before. */
let last: Accepted & { header: RawHeaders[string] } = { header: undefined, json: true, stream: true };

export function readAccept({ accept: header }: RawHeaders): Accepted {
  if (header === last.header) return last;
  // Loaded here, so that a server on stdio starts without it.
  const Negotiator = require('negotiator') as typeof import('negotiator');
  const negotiator = new Negotiator({ headers: { accept: header || undefined } });
  // A client may name the charset that both types have anyway.
  const accepts = (type: string): boolean => negotiator.mediaType([`${type};charset=utf-8`]) !== undefined;
  last = { header, json: accepts(JSON_TYPE), stream: accepts(EVENT_STREAM) };
  return last;
}

export function checkMediaTypes(headers: RawHeaders): void {
  const type = headers['content-type'];
  if (type !== JSON_TYPE && !JSON_CONTENT.test(String(type))) {
    throw invalidRequest(`The Content-Type is ${quote(type)}. Send ${JSON_TYPE}.`, 'unsupported-type');
  }
  const { json, stream } = readAccept(headers);
  if (!json && !stream)
    throw invalidRequest(`Accept must allow ${JSON_TYPE}, ${EVENT_STREAM} or both.`, 'not-acceptable');
}
