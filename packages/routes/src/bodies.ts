import { randomUUID } from 'node:crypto';
import { isObject, quote, ToolError } from '#core';
import { UnsupportedRoute, type Body, type LinkedSchema } from './route.js';
import { fieldsOf, isObjectSchema } from './schemas/fields.js';
import { keywordOf } from './schemas/link.js';
import { markAsBytes } from './schemas/modernize.js';
import { FORM, toPairs, toQueryParts, type Style } from './styles.js';
import { asText } from './text.js';

/** A body as it is sent. */
export interface Payload {
  readonly type: string;
  readonly bytes: Buffer;
}

type Encode = (value: unknown) => Payload;

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\b/i;
const ANY_TYPE = /^(?:\*|application)\/\*/;
const FORM_TYPE = /^application\/x-www-form-urlencoded\b/i;
const MULTIPART_TYPE = /^multipart\/form-data\b/i;
const TEXT_TYPE = /^text\/|[/+](?:xml|json|yaml|x-ndjson|graphql)\b/i;
const JSON_STYLE: Style = { name: 'json', explode: false };

export function isJsonType(mediaType: string): boolean {
  return JSON_TYPE.test(mediaType);
}

/** Of the media types that a route takes, the one in which a model's arguments travel best. */
export function preferredType(mediaTypes: readonly string[]): string | undefined {
  const ranked = [
    /^application\/json\s*(?:;|$)/i,
    JSON_TYPE,
    ANY_TYPE,
    FORM_TYPE,
    MULTIPART_TYPE,
    /^text\/(?!xml)/i,
    /./,
  ];
  return ranked.flatMap((pattern) => mediaTypes.filter((type) => pattern.test(type)))[0];
}

function isBytes(schema: LinkedSchema): boolean {
  return keywordOf(schema, 'format') === 'binary';
}

function decodeBase64(name: string, value: unknown): Buffer {
  const text = asText(value).replace(/\s/g, '');
  if (/^[\w+/-]*={0,2}$/.test(text) && text.replace(/=/g, '').length % 4 !== 1)
    return Buffer.from(text, 'base64');
  throw new ToolError(`${quote(name)} is a file. Give its bytes in base64.`);
}

/** A media type from a document as a header's value. A range or a list names no one type. */
function concreteType(mediaType: string | undefined, otherwise: string): string {
  const type = mediaType?.split(',')[0]!.trim();
  return type && /^[\w.+-]+\/[\w.+-]+(?:\s*;[\x20-\x7e]*)?$/.test(type) ? type : otherwise;
}

/** Without a style, OpenAPI writes an object in a form as JSON, and an array as one field for each item. */
function styleOf(body: Body, name: string, value: unknown): Style {
  const { style, contentType = '' } = body.encodings?.get(name) ?? {};
  return style ?? (isObject(value) || isJsonType(contentType) ? JSON_STYLE : FORM);
}

function formEncoder(body: Body): Encode {
  return (value) => {
    const parts = Object.entries(value as object).flatMap(([name, field]) =>
      toQueryParts(name, field, styleOf(body, name, field)),
    );
    return { type: 'application/x-www-form-urlencoded', bytes: Buffer.from(parts.join('&')) };
  };
}

/** `FormData` is of no use here: it rewrites line breaks in text, and makes a file of every typed part. */
function multipartEncoder(body: Body): Encode {
  const files = new Set<string>();
  for (const [name, schema] of fieldsOf(body.schema).properties) {
    const items = keywordOf(schema, 'items');
    const one = isObject(items) ? items : schema;
    // OpenAPI 3.1 marks a file by a media type without an encoding, and earlier versions by a format.
    if (!isBytes(one) && keywordOf(one, 'contentMediaType') && !keywordOf(one, 'contentEncoding'))
      markAsBytes(one);
    if (isBytes(one)) files.add(name);
  }

  function partsOf(name: string, value: unknown): [disposition: string, content: string | Buffer][] {
    const named = (text: string): string => `"${text.replace(/["\r\n\\]/g, encodeURIComponent)}"`;
    const { contentType } = body.encodings?.get(name) ?? {};
    if (files.has(name)) {
      const type = concreteType(contentType, 'application/octet-stream');
      const head = `${named(name)}; filename=${named(name)}\r\nContent-Type: ${type}`;
      return [value ?? []].flat().map((file) => [head, decodeBase64(name, file)]);
    }
    const style = styleOf(body, name, value);
    const isJson = style === JSON_STYLE || (style === FORM && [value].flat().some(isObject));
    const type = isJson ? '\r\nContent-Type: application/json' : '';
    return toPairs(name, value, style, String).map(([key, text]) => [named(key) + type, text]);
  }

  return (value) => {
    const boundary = randomUUID();
    const chunks = Object.entries(value as object)
      .flatMap(([name, field]) => partsOf(name, field))
      .flatMap(([head, content]) => [
        `--${boundary}\r\nContent-Disposition: form-data; name=${head}\r\n\r\n`,
        content,
        '\r\n',
      ]);
    const bytes = Buffer.concat([...chunks, `--${boundary}--\r\n`].map((chunk) => Buffer.from(chunk)));
    return { type: `multipart/form-data; boundary=${boundary}`, bytes };
  };
}

/** The schema that a model is shown for a body, and the function that writes the value that it gives. */
export function prepareBody(body: Body): { schema: LinkedSchema; encode: Encode } {
  const { mediaType, schema } = body;
  if (isJsonType(mediaType) || (ANY_TYPE.test(mediaType) && !isBytes(schema))) {
    const type = concreteType(mediaType, 'application/json');
    return { schema, encode: (value) => ({ type, bytes: Buffer.from(JSON.stringify(value)) }) };
  }
  const isUntyped = keywordOf(schema, 'type') === undefined && !isObjectSchema(schema) && !schema.anyOf;
  if (FORM_TYPE.test(mediaType) || MULTIPART_TYPE.test(mediaType)) {
    if (!isUntyped && !isObjectSchema(schema))
      throw new UnsupportedRoute(`its ${mediaType} body is not an object.`);
    const encode = FORM_TYPE.test(mediaType) ? formEncoder(body) : multipartEncoder(body);
    return { schema: isUntyped ? { type: 'object' } : schema, encode };
  }
  if (isObjectSchema(schema) || keywordOf(schema, 'type') === 'array') {
    throw new UnsupportedRoute(
      `its body is ${mediaType}. Only JSON, forms, multipart, text and bytes can be written.`,
    );
  }
  if (isBytes(schema) || (isUntyped && !TEXT_TYPE.test(mediaType))) {
    const type = concreteType(mediaType, 'application/octet-stream');
    return {
      schema: isUntyped ? markAsBytes({ ...schema }) : schema,
      encode: (value) => ({ type, bytes: decodeBase64('body', value) }),
    };
  }
  const type = concreteType(mediaType, 'text/plain');
  return {
    schema: isUntyped ? { type: 'string', ...schema } : schema,
    encode: (value) => ({ type, bytes: Buffer.from(asText(value)) }),
  };
}
