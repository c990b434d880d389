import type { JsonObject } from '#core';
import { chooseContent } from '../media-types.js';
import type { Body } from '../route.js';
import { encodingsOf, styleOf } from './parameters.js';
import type { Reader } from './reader.js';

export function bodyOf({ content, required, description }: JsonObject, reader: Reader): Body | undefined {
  const byType = reader.object(content);
  if (Object.keys(byType).length === 0) return undefined;
  const mediaOf = (mediaType: string): JsonObject => reader.object(byType[mediaType]);
  const chosen = chooseContent(Object.keys(byType), (type) =>
    reader.schema(mediaOf(type).schema, description),
  );
  return {
    ...chosen,
    isRequired: required === true,
    encodings: encodingsOf(mediaOf(chosen.mediaType), reader),
  };
}

/** OpenAPI 2.0 describes a body as one parameter, and a form as several. */
export function swaggerBodyOf(
  whole: JsonObject | undefined,
  fields: readonly JsonObject[],
  consumes: readonly string[],
  reader: Reader,
): Body | undefined {
  if (whole) {
    const content = chooseContent(consumes, () => reader.schema(whole.schema, whole.description));
    return { ...content, isRequired: whole.required === true };
  }
  if (fields.length === 0) return undefined;
  const takesForm = consumes.some((type) => type.includes('x-www-form-urlencoded'));
  const isMultipart =
    fields.some(({ type }) => type === 'file') ||
    (!takesForm && consumes.some((type) => type.startsWith('multipart/')));
  const required = fields.filter((field) => field.required === true).map(({ name }) => name);
  return {
    mediaType: isMultipart ? 'multipart/form-data' : 'application/x-www-form-urlencoded',
    schema: reader.schema({
      type: 'object',
      properties: Object.fromEntries(fields.map((field) => [field.name, field])),
      required,
    }),
    isRequired: required.length > 0,
    encodings: new Map(fields.map((field) => [String(field.name), { style: styleOf(field, 'query') }])),
  };
}
