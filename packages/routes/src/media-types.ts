import type { LinkedSchema } from './route.js';
import { keywordOf } from './schemas/parts.js';

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\b/i;
const MERGE_PATCH_TYPE = /^application\/merge-patch\+json\b/i;
export const JSON_PATCH_TYPE = /^application\/json-patch\+json\b/i;
export const ANY_TYPE = /^(?:\*|application)\/\*/;
export const FORM_TYPE = /^application\/x-www-form-urlencoded\b/i;
export const MULTIPART_TYPE = /^multipart\/form-data\b/i;
export const TEXT_TYPE = /^text\/|[/+](?:xml|jsonl?|yaml|x-ndjson|graphql)\b/i;

/** Those in which a model's arguments travel best come first. */
const RANKED = [
  /^application\/json\s*(?:;|$)/i,
  MERGE_PATCH_TYPE,
  /^application\/(?!json-patch)[\w.-]+\+json\b/i,
  JSON_TYPE,
  ANY_TYPE,
  FORM_TYPE,
  MULTIPART_TYPE,
  /^text\/(?!xml)/i,
  /./,
];

export function isJsonType(mediaType: string): boolean {
  return JSON_TYPE.test(mediaType);
}

/** Chooses one of the media types that a route takes, or JSON if it names none. */
export function chooseContent(
  mediaTypes: readonly string[],
  schemaOf: (mediaType: string) => LinkedSchema,
): { mediaType: string; schema: LinkedSchema } {
  const ranked = RANKED.flatMap((pattern) => mediaTypes.filter((type) => pattern.test(type)));
  const [best = 'application/json'] = ranked;
  const schema = schemaOf(best);
  // Where both kinds of patch have one schema, a list of operations can only be a JSON Patch.
  const isList = MERGE_PATCH_TYPE.test(best) && keywordOf(schema, 'type') === 'array';
  return { mediaType: (isList && ranked.find((type) => JSON_PATCH_TYPE.test(type))) || best, schema };
}

/** A media type from a document as a header's value. A range or a list names no one type. */
export function concreteType(mediaType: string | undefined, otherwise: string): string {
  const type = mediaType?.split(',')[0]!.trim();
  return type && /^[\w.+-]+\/[\w.+-]+(?:\s*;[\x20-\x7e]*)?$/.test(type) ? type : otherwise;
}
