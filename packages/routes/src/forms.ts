import { randomUUID } from 'node:crypto';
import { isObject } from '#core';
import { extendedValue, type UploadedFile } from '#files/transfers';
import type { Encoding, Payload, StreamedPayload } from './bodies.js';
import { concreteType, isJsonType, TEXT_TYPE } from './media-types.js';
import type { Body, LinkedSchema } from './route.js';
import { fieldsOf, isUntyped } from './schemas/fields.js';
import { asBytes, fileFieldOf, type FileField } from './schemas/files.js';
import { FORM, JSON_STYLE, toPairs, toQueryParts, type Style } from './styles.js';
import { asText, decodeBase64, isBase64 } from './text.js';

type Part = readonly [disposition: string, content: string | Buffer];

/** Without a style, OpenAPI writes an object in a form as JSON, and an array as one field for each item. */
function styleOf(body: Body, name: string, value: unknown): Style {
  const { style, contentType = '' } = body.encodings?.get(name) ?? {};
  return style ?? (isObject(value) || isJsonType(contentType) ? JSON_STYLE : FORM);
}

export function urlEncoding(body: Body): Encoding {
  return {
    schema: body.schema,
    encode(value) {
      const parts = Object.entries(value as object).flatMap(([name, field]) =>
        toQueryParts(name, field, styleOf(body, name, field)),
      );
      return { type: 'application/x-www-form-urlencoded', bytes: Buffer.from(parts.join('&')) };
    },
  };
}

/** The fields of a multipart body that take files. */
export function fileFieldsOf({ schema, encodings }: Body): Map<string, FileField> {
  const files = new Map<string, FileField>();
  for (const [name, field] of fieldsOf(schema).properties) {
    const { contentType } = encodings?.get(name) ?? {};
    // OpenAPI 3.1 may describe a file by nothing but the media type of its part.
    const isRaw = isUntyped(field) && contentType !== undefined && !TEXT_TYPE.test(contentType);
    const file = fileFieldOf(isRaw ? asBytes(field) : field);
    if (file) files.set(name, { ...file, mediaType: contentType ?? file.mediaType });
  }
  return files;
}

/** The body's schema, with each file asked for in base64. */
function showFiles(schema: LinkedSchema, files: ReadonlyMap<string, FileField>): LinkedSchema {
  if (files.size === 0) return schema;
  const { properties, required, others } = fieldsOf(schema);
  const shown = [...properties].map(([name, field]) => [name, files.get(name)?.schema ?? field]);
  return { type: 'object', properties: Object.fromEntries(shown), required: [...required], ...others };
}

function quoteName(name: string): string {
  return `"${name.replace(/["\r\n\\]/g, encodeURIComponent)}"`;
}

function filePart(name: string, value: unknown, { mediaType, takesText }: FileField): Part {
  if (takesText && !isBase64(value)) return [quoteName(name), asText(value)];
  const type = concreteType(mediaType, 'application/octet-stream');
  return [
    `${quoteName(name)}; filename=${quoteName(name)}\r\nContent-Type: ${type}`,
    decodeBase64(name, value),
  ];
}

function textParts(name: string, value: unknown, style: Style): Part[] {
  const isJson = style === JSON_STYLE || (style === FORM && [value].flat().some(isObject));
  const type = isJson ? '\r\nContent-Type: application/json' : '';
  return toPairs(name, value, style, String).map(([key, text]) => [quoteName(key) + type, text]);
}

/** `FormData` is of no use here: it rewrites line breaks in text, and makes a file of every typed part. */
export function multipartEncoding(body: Body): Encoding {
  const files = fileFieldsOf(body);
  const partsOf = ([name, value]: [string, unknown]): Part[] => {
    const file = files.get(name);
    if (!file) return textParts(name, value, styleOf(body, name, value));
    return [value].flat().flatMap((each) => (each === null ? [] : [filePart(name, each, file)]));
  };
  return {
    schema: showFiles(body.schema, files),
    encode(value) {
      const boundary = randomUUID();
      const chunks = Object.entries(value as object)
        .flatMap(partsOf)
        .flatMap(([head, content]) => [
          `--${boundary}\r\nContent-Disposition: form-data; name=${head}\r\n\r\n`,
          content,
          '\r\n',
        ]);
      const bytes = Buffer.concat([...chunks, `--${boundary}--\r\n`].map((chunk) => Buffer.from(chunk)));
      return { type: `multipart/form-data; boundary=${boundary}`, bytes };
    },
  };
}

/** Adds a file to an encoded multipart body. It goes last, so that a route has the other fields when the file begins. */
export function withFile({ type, bytes }: Payload, field: string, file: UploadedFile): StreamedPayload {
  const delimiter = `--${type.slice(type.lastIndexOf('=') + 1)}`;
  const end = `${delimiter}--\r\n`;
  // By default multer reads `filename` as Latin-1, and prefers this parameter.
  const exactName = /[^\x20-\x7e]|["\\]/.test(file.name) ? `; filename*=${extendedValue(file.name)}` : '';
  const head =
    `${delimiter}\r\nContent-Disposition: form-data; name=${quoteName(field)}; filename=${quoteName(file.name)}${exactName}\r\n` +
    `Content-Type: ${concreteType(file.type, 'application/octet-stream')}\r\n\r\n`;
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield Buffer.concat([bytes.subarray(0, -end.length), Buffer.from(head)]);
    yield* file.content;
    yield Buffer.from(`\r\n${end}`);
  }
  return { type, chunks: chunks() };
}
