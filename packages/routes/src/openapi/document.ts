import { isObject, quote, References } from '#core';
import { UnsupportedRoute } from '../route.js';
import type { DocumentFiles } from './files.js';

const VERSION = /^(?:2(?:\.0)?$|3(?:\.[0-2]\b|$))/;
/** An address with a scheme or a host. */
const IS_URL = /^(?:[a-z][a-z\d+.-]+:|[/\\]{2})/i;

async function open(file: string | URL): Promise<DocumentFiles> {
  if (/^https?:/i.test(String(file))) {
    throw new TypeError(
      'openApiTools: document is a URL, and nothing is fetched. Download it, and give the file or the object.',
    );
  }
  const { DocumentFiles } = await import('./files.js');
  return new DocumentFiles(String(file).startsWith('file:') ? new URL(file) : file);
}

/** Gives the references of an OpenAPI document, whose `root` is the document, from an object or a file. */
export async function loadDocument(given: unknown): Promise<References> {
  const files = typeof given === 'string' || given instanceof URL ? await open(given) : undefined;
  const document = files ? files.root : given;
  const version = isObject(document) ? (document.openapi ?? document.swagger) : undefined;
  if (!isObject(document) || !VERSION.test(String(version as string))) {
    const found =
      version === undefined ? 'has no "openapi" or "swagger" field' : `has the version ${quote(version)}`;
    throw new TypeError(
      `openApiTools: ${files ? String(given) : 'the document'} ${found}. ` +
        'Give an OpenAPI 2.0 or 3.0 to 3.2 document, as an object or as the path of a JSON or YAML file in UTF-8.',
    );
  }

  function load(address: string, from: object): object {
    const isUrl = IS_URL.test(address);
    if (files && !isUrl) return files.load(address, from);
    const mend = isUrl ? 'save it beside the document' : 'give document as the path of its file';
    throw new UnsupportedRoute(
      `its $ref to ${quote(address)} is outside the document. Nothing is fetched, so ${mend}, or bundle them.`,
    );
  }
  return new References(document, { load });
}
