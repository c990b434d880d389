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

/** Those of a route's required headers that no argument sets. */
export function unsetHeaders(required: readonly string[], headerArguments: unknown): string[] {
  const set = isStringArray(headerArguments) ? headerArguments.map((name) => name.toLowerCase()) : [];
  return required.filter((name) => !set.includes(name.toLowerCase()));
}

export function toHeaderText(name: string, value: unknown): string {
  const text = [value].flat().map(asText).join(',');
  if (/^[\t\x20-\x7e]*$/.test(text)) return text;
  throw new ToolError(`${quote(name)} is sent as a header. Give it on one line, in ASCII characters.`);
}
