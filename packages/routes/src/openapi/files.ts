// In a file of its own, so that the YAML parser is loaded only for a document that is a file.
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { unescape } from 'node:querystring';
import { quote } from '#core';
import { parse } from 'yaml';
import { UnsupportedRoute } from '../route.js';

/** The YAML parser reads JSON too, but takes a hundred times as long. An alias is shared and never expanded. */
function read(file: string): unknown {
  const bytes = readFileSync(file);
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    if (/^\s*\{\s*"/.test(text)) return JSON.parse(text);
    return parse(text.replace(/\r\n?/g, '\n'), { merge: true, maxAliasCount: -1, logLevel: 'error' });
  } catch (cause) {
    throw new SyntaxError(`${file} is neither JSON nor YAML in UTF-8. ${(cause as Error).message}`, {
      cause,
    });
  }
}

/** A document's file, and those below its folder to which it refers. Each is read once, when it is needed. */
export class DocumentFiles {
  readonly root: unknown;
  readonly #folder: string;
  /** By real path, so that a link to a file is the same document as the file. */
  readonly #documents = new Map<string, unknown>();
  readonly #paths = new Map<unknown, string>();

  constructor(file: string | URL) {
    const path = realpathSync(file);
    this.#folder = dirname(path);
    this.root = this.#open(path);
  }

  /** Gives the document at a path that is relative to the document `from`. */
  load(address: string, from: object): object {
    const refusal = (reason: string, cause?: unknown): Error =>
      new UnsupportedRoute(`its $ref to ${quote(address)} ${reason}`, { cause });
    const inFolder = (path: string): string => {
      const way = relative(this.#folder, path);
      if (way.split(sep)[0] !== '..' && !isAbsolute(way)) return path;
      throw refusal(
        "leads out of the document's folder. Move that file below the folder, or bundle the document.",
      );
    };
    try {
      // The path is checked as it is written, and again once its symbolic links are followed.
      const written = resolve(dirname(this.#paths.get(from)!), unescape(address).replaceAll('\\', '/'));
      const path = inFolder(realpathSync(inFolder(written)));
      if (!statSync(path).isFile()) throw refusal('is not a file.');
      const document = this.#open(path);
      if (typeof document === 'object' && document !== null) return document;
      throw refusal('is a file that holds no object.');
    } catch (error) {
      throw error instanceof UnsupportedRoute
        ? error
        : refusal(`cannot be read. ${(error as Error).message}`, error);
    }
  }

  #open(path: string): unknown {
    if (!this.#documents.has(path)) {
      const document = read(path);
      this.#documents.set(path, document);
      this.#paths.set(document, path);
    }
    return this.#documents.get(path);
  }
}
