import { quote, ToolError } from '#core';
import { fileFieldsOf, multipartEncoding, urlEncoding } from './forms.js';
import {
  ANY_TYPE,
  concreteType,
  FORM_TYPE,
  isJsonType,
  JSON_PATCH_TYPE,
  MULTIPART_TYPE,
  TEXT_TYPE,
} from './media-types.js';
import { UnsupportedRoute, type Body, type LinkedSchema } from './route.js';
import { isObjectSchema, isUntyped } from './schemas/fields.js';
import { asBytes, fileFieldOf, isBytes } from './schemas/files.js';
import { keywordOf } from './schemas/parts.js';
import { asText, decodeBase64, toJson } from './text.js';

/** A body as it is sent. */
export interface Payload {
  readonly type: string;
  readonly bytes: Buffer;
}

/** A body whose length is not known until it has been sent. */
export interface StreamedPayload {
  readonly type: string;
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** The schema that a model is shown for a body, and the function that writes the value that it gives. */
export interface Encoding {
  readonly schema: LinkedSchema;
  readonly encode: (value: unknown) => Payload | undefined;
}

/** RFC 6902. Documents such as that of Kubernetes describe it as an object, which no server takes. */
const JSON_PATCH: LinkedSchema = {
  type: 'array',
  description: 'The operations of a JSON Patch.',
  items: {
    type: 'object',
    properties: {
      op: { type: 'string', enum: ['add', 'remove', 'replace', 'move', 'copy', 'test'] },
      path: { type: 'string', description: 'A JSON Pointer, as in /tags/0.' },
      from: { type: 'string' },
      value: {},
    },
    required: ['op', 'path'],
  },
};

/** Whether a body is multipart and has no field that takes a file. */
export function lacksFile(body: Body): boolean {
  return MULTIPART_TYPE.test(body.mediaType) && fileFieldsOf(body).size === 0;
}

function jsonEncoding({ mediaType, schema }: Body, method: string): Encoding {
  const type = concreteType(mediaType, 'application/json');
  const isMisdescribed =
    method === 'PATCH' && JSON_PATCH_TYPE.test(mediaType) && (isObjectSchema(schema) || isUntyped(schema));
  return {
    schema: isMisdescribed ? JSON_PATCH : schema,
    encode: (value) => ({ type, bytes: Buffer.from(toJson(value)) }),
  };
}

/** A form leaves a `null` out, which in a PATCH would keep the field that the caller means to clear. */
function refuseNulls(fields: object): void {
  const [name] = Object.entries(fields).find(([, value]) => value === null) ?? [];
  if (name === undefined) return;
  throw new ToolError(
    `${quote(name)} cannot be null in a form, so nothing was changed. Give a value, or leave it out to keep it as it is.`,
  );
}

function formEncoding(body: Body, method: string): Encoding {
  const schema = isUntyped(body.schema) ? { type: 'object' } : body.schema;
  if (!isObjectSchema(schema)) throw new UnsupportedRoute(`its ${body.mediaType} body is not an object.`);
  const form = (FORM_TYPE.test(body.mediaType) ? urlEncoding : multipartEncoding)({ ...body, schema });
  if (method !== 'PATCH') return form;
  return {
    schema: form.schema,
    encode(value) {
      refuseNulls(value as object);
      return form.encode(value);
    },
  };
}

/** Text or bytes. Neither can write `null`, so that stands for no body. */
function rawEncoding({ mediaType, schema }: Body): Encoding {
  if (isObjectSchema(schema) || keywordOf(schema, 'type') === 'array') {
    throw new UnsupportedRoute(
      `its body is ${mediaType}. Only JSON, forms, multipart, text and bytes can be written.`,
    );
  }
  const isText = TEXT_TYPE.test(mediaType) && !isBytes(schema);
  const file = isText ? undefined : fileFieldOf(isUntyped(schema) ? asBytes(schema) : schema);
  const type = concreteType(
    mediaType,
    file ? concreteType(file.mediaType, 'application/octet-stream') : 'text/plain',
  );
  const bytesOf = (value: unknown): Buffer =>
    file ? decodeBase64('body', value) : Buffer.from(asText(value));
  return {
    schema: file?.schema ?? (isUntyped(schema) ? { type: 'string', ...schema } : schema),
    encode: (value) => (value === null ? undefined : { type, bytes: bytesOf(value) }),
  };
}

export function encodingOf(body: Body, method: string): Encoding {
  const { mediaType, schema } = body;
  const isFile = keywordOf(schema, 'type') !== 'array' && fileFieldOf(schema) !== undefined;
  if (isJsonType(mediaType) || (ANY_TYPE.test(mediaType) && !isFile)) return jsonEncoding(body, method);
  return FORM_TYPE.test(mediaType) || MULTIPART_TYPE.test(mediaType)
    ? formEncoding(body, method)
    : rawEncoding(body);
}
