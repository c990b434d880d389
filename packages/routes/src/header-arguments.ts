// The option `headerArguments`: the headers of a route's request that the model may set.
import { isStringArray, quote, ToolError } from '#core';
import type { Route, RouteHeader } from './route.js';
import { asText } from './text.js';

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
/** These say who is calling, where the request goes or how it is framed, none of which is for the model to say. */
const RESERVED =
  /^(?:(?:proxy-)?authorization|cookie|host|forwarded|x-forwarded-.*|x-real-ip|content-(?:length|type|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer)$/i;

/** Checks the option, and describes each header as the route does, or else as optional text. */
export function readHeaderArguments(owner: string, route: Route, names: unknown = []): RouteHeader[] {
  if (!isStringArray(names) || !names.every((name) => NAME.test(name)))
    throw new TypeError(`${owner}: headerArguments must be an array of headers' names, as in ['If-Match'].`);
  const reserved = names.find((name) => RESERVED.test(name));
  if (reserved !== undefined) {
    throw new TypeError(
      `${owner}: the model must not set the header ${quote(reserved)}, so take it out of headerArguments. ` +
        'Give a credential with the headers option.',
    );
  }
  return names.map((name) => ({
    schema: { type: 'string' },
    isRequired: false,
    ...route.describeHeader?.(name.toLowerCase()),
    name,
  }));
}

/** The headers that a tool's request has without the `headers` option. */
const USUAL = /^(?:accept|accept-version|content-length|content-type|host|user-agent)$/i;

/** Names a required header that a tool without the `headers` option would not send, and says how to send it. */
export function lackOfHeaders(required: readonly string[], headerArguments: unknown): string | undefined {
  const set = isStringArray(headerArguments) ? headerArguments.map((name) => name.toLowerCase()) : [];
  const missing = required.find((name) => !set.includes(name.toLowerCase()) && !USUAL.test(name));
  return (
    missing &&
    `it requires the header ${quote(missing)}. Give the headers option, as in (ctx) => ({ ${quote(missing)}: … }), ` +
      'or name it in headerArguments for the model to set.'
  );
}

export function toHeaderText(name: string, value: unknown): string {
  const text = [value].flat().map(asText).join(',');
  if (/^[\t\x20-\x7e]*$/.test(text)) return text;
  throw new ToolError(`${quote(name)} is sent as a header. Give it on one line, in ASCII characters.`);
}
