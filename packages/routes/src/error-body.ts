import { isObject } from '#core';
import { isJsonType } from './media-types.js';
import { parseJson, textOf, typeOf } from './reply-body.js';
import type { RouteReply } from './transports/transport.js';

/** The members in which frameworks, validators and RFC 9457 say what is wrong, and where. */
const EXPLAINS =
  /^(?:codes?|details?|errors?|error_?(?:code|description|message)|field|fieldErrors|issues|loc|messages?|msg|path|pointer|reason|title|type)$/i;
/** These hold the messages under the names of the fields. */
const BY_FIELD = /^(?:errors|fieldErrors)$/;

function explanationOf(value: unknown, key = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => explanationOf(item));
  if (!isObject(value)) return value;
  const members = Object.entries(value).filter(([name]) => EXPLAINS.test(name) || BY_FIELD.test(key));
  return Object.fromEntries(members.map(([name, member]) => [name, explanationOf(member, name)]));
}

/** An error's body without the data beside its message, such as the whole record that a 409 may send back. */
export function errorMessagesOf(reply: RouteReply): string {
  const text = textOf(reply);
  const json = parseJson(text);
  if (json !== undefined) return JSON.stringify(explanationOf(json));
  // What cannot be parsed cannot be filtered.
  return isJsonType(typeOf(reply)) || /^\s*[[{]/.test(text) ? '' : text;
}
