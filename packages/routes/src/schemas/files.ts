import { isObject } from '#core';
import type { LinkedSchema } from '../route.js';
import { isObjectSchema } from './fields.js';
import { markAsBytes } from './modernize.js';
import { branchesOf, keywordOf } from './parts.js';

/** A body, or a field of a multipart body, that takes files. */
export interface FileField {
  /** What the model is shown, which asks for base64. */
  readonly schema: LinkedSchema;
  readonly mediaType: string | undefined;
  /** Set if it also takes other text, such as a URL. */
  readonly takesText: boolean;
}

export function isBytes(schema: LinkedSchema): boolean {
  return keywordOf(schema, 'format') === 'binary';
}

/** OpenAPI 3.1 marks a file by a media type without an encoding, and earlier versions by a format. */
function isFile(schema: LinkedSchema): boolean {
  const isText = [keywordOf(schema, 'type') ?? 'string'].flat().includes('string');
  const isRaw = keywordOf(schema, 'contentMediaType') !== undefined && !keywordOf(schema, 'contentEncoding');
  return isBytes(schema) || (isText && isRaw);
}

/** A copy of the schema of a file that asks for base64. */
export function asBytes(schema: LinkedSchema): LinkedSchema {
  return isBytes(schema) ? schema : markAsBytes({ ...schema });
}

/** Finds the files in a schema, its items and its branches. A union of lists of unions is as deep as they go. */
export function fileFieldOf(schema: LinkedSchema, levelsLeft = 3): FileField | undefined {
  if (isFile(schema)) {
    const mediaType = keywordOf(schema, 'contentMediaType') as string | undefined;
    return { schema: asBytes(schema), mediaType, takesText: false };
  }
  if (isObjectSchema(schema)) return undefined;
  const items = keywordOf(schema, 'items');
  const anyOf = keywordOf(schema, 'anyOf');
  const inner = isObject(items) ? [items] : branchesOf(anyOf);
  const files = new Map(inner.map((each) => [each, levelsLeft > 0 && fileFieldOf(each, levelsLeft - 1)]));
  const first = [...files.values()].find(Boolean);
  if (!first) return undefined;
  const shown = (each: LinkedSchema): LinkedSchema => (files.get(each) || { schema: each }).schema;
  return {
    schema: {
      ...schema,
      ...(isObject(items) ? { items: shown(items) } : { anyOf: (anyOf as LinkedSchema[]).map(shown) }),
    },
    mediaType: first.mediaType,
    takesText: [...files.values()].some((file) => !file || file.takesText),
  };
}
