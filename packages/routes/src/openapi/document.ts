import { readFile } from 'node:fs/promises';
import { isObject, quote, type JsonObject } from '#core';

async function read(file: string | URL): Promise<unknown> {
  if (/^https?:/i.test(String(file))) {
    throw new TypeError(
      'openApiTools: document is a URL, and nothing is fetched. Download it, and give the file or the object.',
    );
  }
  const bytes = await readFile(String(file).startsWith('file:') ? new URL(file) : file);
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    return /^\s*\{\s*"/.test(text) ? JSON.parse(text) : (await import('./yaml.js')).parseYaml(text);
  } catch (cause) {
    const message = `openApiTools: ${String(file)} is neither JSON nor YAML in UTF-8. ${(cause as Error).message}`;
    throw new SyntaxError(message, { cause });
  }
}

/** Gives an OpenAPI document of a version that can be read, from an object or a file. */
export async function loadDocument(given: unknown): Promise<JsonObject> {
  const isFile = typeof given === 'string' || given instanceof URL;
  const document: unknown = isFile ? await read(given) : given;
  const version = isObject(document) ? (document.openapi ?? document.swagger) : undefined;
  if (isObject(document) && /^(?:2(?:\.0)?$|3(?:\.[01]\b|$))/.test(String(version as string)))
    return document;
  const found =
    version === undefined ? 'has no "openapi" or "swagger" field' : `has the version ${quote(version)}`;
  throw new TypeError(
    `openApiTools: ${isFile ? String(given) : 'the document'} ${found}. ` +
      'Give an OpenAPI 2.0, 3.0 or 3.1 document, as an object or as the path of a JSON or YAML file in UTF-8.',
  );
}
