import { resourceUpdated, uriOfTopic, type Notice } from '../protocol/notice.js';
import { normalUri } from '../protocol/uri.js';

/** The ways in which watchers spell a URI, with or without escapes, so that each hears of it in its own. */
export class Spellings {
  /** By normal form, the URIs that are watched and differ from it. */
  readonly #unusual = new Map<string, Set<string>>();

  add(topic: string): void {
    const uri = uriOfTopic(topic) ?? '';
    const normal = normalUri(uri);
    if (uri !== normal) this.#unusual.set(normal, (this.#unusual.get(normal) ?? new Set<string>()).add(uri));
  }

  delete(topic: string): void {
    const uri = uriOfTopic(topic) ?? '';
    const normal = normalUri(uri);
    const uris = this.#unusual.get(normal);
    if (uris?.delete(uri) && uris.size === 0) this.#unusual.delete(normal);
  }

  /** The notice, and the same in each other spelling that may be watched. */
  of(notice: Notice): Notice[] {
    const uri = uriOfTopic(notice.topic);
    if (uri === undefined) return [notice];
    const normal = normalUri(uri);
    const others = [normal, ...(this.#unusual.get(normal) ?? [])].filter((each) => each !== uri);
    return [notice, ...others.map((each) => resourceUpdated(each))];
  }
}
