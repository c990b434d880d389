import { quote, type JsonObject } from '#core';
import { parametersOf } from '../described-route.js';
import { FORM_TYPE, isJsonType } from '../media-types.js';
import { UnsupportedRoute, type FieldEncoding, type Parameter, type Route } from '../route.js';
import { fieldsOf } from '../schemas/fields.js';
import { JSON_STYLE, STYLES_BY_PLACE, type Style } from '../styles.js';
import type { Reader } from './reader.js';

/** OpenAPI 2.0's `collectionFormat`, as a style. Any other is the place's own, not exploded. */
const COLLECTION_STYLES: Record<string, string | undefined> = {
  ssv: 'spaceDelimited',
  pipes: 'pipeDelimited',
  tsv: 'tabDelimited',
};

/** `given` is a parameter, or the encoding of a form's field. In OpenAPI 2.0 it has a `type` of its own. */
export function styleOf(given: JsonObject, place: Parameter['place']): Style {
  const usual = place === 'path' ? 'simple' : 'form';
  // GitHub's document marks a parameter that may hold slashes in this way.
  const allowReserved = given.allowReserved === true || given['x-multi-segment'] === true;
  if (given.type !== undefined && given.schema === undefined) {
    const format = String(given.collectionFormat as string);
    return { name: COLLECTION_STYLES[format] ?? usual, explode: format === 'multi', allowReserved };
  }
  const name = typeof given.style === 'string' ? given.style : usual;
  if (!STYLES_BY_PLACE[place].includes(name))
    throw new UnsupportedRoute(`the style ${quote(name)} cannot be used in a ${place}.`);
  return {
    name,
    explode: typeof given.explode === 'boolean' ? given.explode : name === 'form',
    allowReserved,
  };
}

/** The one media type that a parameter with `content` has, and what the document says of it. */
function contentOf(given: JsonObject, reader: Reader): [mediaType: string, media: JsonObject] {
  const [mediaType = '', media] = Object.entries(reader.object(given.content))[0] ?? [];
  return [mediaType, reader.object(media)];
}

/** What a parameter has in any place, a header too. */
export function fieldOf(
  given: JsonObject,
  reader: Reader,
): Pick<Parameter, 'name' | 'schema' | 'isRequired'> {
  const [, media] = contentOf(given, reader);
  return {
    name: String(given.name),
    schema: reader.schema(given.schema ?? media.schema ?? given, given.description),
    isRequired: given.required === true,
  };
}

export function parameterOf(given: JsonObject, reader: Reader): Parameter {
  const place = given.in as Parameter['place'];
  if (typeof given.name !== 'string' && typeof given.name !== 'number')
    throw new UnsupportedRoute(`a parameter in its ${place} has no name.`);
  const [mediaType] = contentOf(given, reader);
  return {
    ...fieldOf(given, reader),
    place,
    style: isJsonType(mediaType) ? JSON_STYLE : styleOf(given, place),
  };
}

/** OpenAPI 3.2 may describe the whole query as one form, with `in: querystring`. */
export function wholeQueryOf(given: JsonObject, reader: Reader): Pick<Route, 'parameters' | 'otherQuery'> {
  const [mediaType, media] = contentOf(given, reader);
  if (!FORM_TYPE.test(mediaType))
    throw new UnsupportedRoute(`its whole query is ${quote(mediaType)}. Only a form can be written there.`);
  const fields = fieldsOf(reader.schema(media.schema));
  const encodings = encodingsOf(media, reader);
  const parameters = parametersOf('query', fields).map((parameter) => {
    const { style, contentType = '' } = encodings.get(parameter.name) ?? {};
    const isJson = isJsonType(contentType) || parameter.style.name === 'deepObject';
    return { ...parameter, style: style ?? (isJson ? JSON_STYLE : parameter.style) };
  });
  return { parameters, otherQuery: fields.others };
}

/** How the fields of a form are written, where the document says so. */
export function encodingsOf(media: JsonObject, reader: Reader): Map<string, FieldEncoding> {
  const entries = Object.entries(reader.object(media.encoding)).map(([name, given]) => {
    const encoding = reader.object(given);
    const hasStyle = (encoding.style ?? encoding.explode ?? encoding.allowReserved) !== undefined;
    const style = hasStyle ? styleOf(encoding, 'query') : undefined;
    return [name, { style, contentType: encoding.contentType?.toString() }] as const;
  });
  return new Map(entries);
}
