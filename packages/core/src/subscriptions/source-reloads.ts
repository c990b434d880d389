import type { Broadcast, Replicas } from '../backend/replicas.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Source } from '../catalog/source.js';
import { LIST_CHANGES } from '../protocol/notice.js';
import type { Hub } from './hub.js';
import type { Selection } from './listener-set.js';

/** The path of a source and one of its keys, or `null` for all. */
type Reload = readonly [path: string, key: string | null];

/** A burst of reloads shares one check of all the streams, which comes this long after its first. */
const REINDEX_AFTER_MS = 1000;

/** Has every replica drop what a source gave, and then tell its subscribers. */
export class SourceReloads {
  readonly #catalog: Catalog;
  readonly #hub: Hub;
  readonly #broadcastDrop: Broadcast<Reload>;
  readonly #broadcastChange: Broadcast<Reload>;
  readonly #dueForReindex = new Set<Source>();

  constructor(catalog: Catalog, hub: Hub, replicas: Replicas) {
    this.#catalog = catalog;
    this.#hub = hub;
    this.#broadcastDrop = replicas.topic('source-drop', (reload) => this.#dropHere(reload));
    this.#broadcastChange = replicas.topic('source-changed', (reload) => this.#announceHere(reload));
    // A reload may have been missed.
    replicas.onRecovered(async () => {
      for (const { source } of catalog.snapshot.sources) source.drop();
    });
  }

  /** Resolves when the other replicas have dropped it too, so that a client told after that may ask any of them. */
  drop(reload: Reload): Promise<void> {
    this.#dropHere(reload);
    return this.#broadcastDrop(reload, { confirm: true });
  }

  announce(reload: Reload): Promise<void> {
    this.#announceHere(reload);
    return this.#broadcastChange(reload);
  }

  #dropHere([path, key]: Reload): void {
    for (const source of this.#sources(path)) source.drop(key ?? undefined);
  }

  #announceHere([path, key]: Reload): void {
    for (const [position, source] of this.#sources(path).entries()) {
      const keyOf = source.keyIfAny;
      const selection: Selection = {
        id: JSON.stringify([path, position, key]),
        includes: (auth) => (key === null ? keyOf(auth) !== undefined : keyOf(auth) === key),
        lookUp: key === null ? undefined : { keyOf, key },
      };
      for (const notice of LIST_CHANGES) this.#hub.deliver(notice, selection);
      this.#reindexSoon(source);
    }
  }

  /** A caller's key can change under an open stream, as a plan does. The index would then hide this reload from it. */
  #reindexSoon(source: Source): void {
    if (this.#dueForReindex.has(source)) return;
    this.#dueForReindex.add(source);
    setTimeout(() => {
      this.#dueForReindex.delete(source);
      for (const notice of LIST_CHANGES) void this.#hub.reindex(source.keyIfAny, notice);
    }, REINDEX_AFTER_MS).unref();
  }

  #sources(path: string): Source[] {
    return this.#catalog.snapshot.sources
      .filter((placed) => placed.path === path)
      .map(({ source }) => source);
  }
}
