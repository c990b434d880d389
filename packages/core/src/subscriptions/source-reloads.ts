import type { Broadcast, Replicas } from '../backend/replicas.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Source } from '../catalog/source.js';
import type { Auth } from '../protocol/auth.js';
import { LIST_CHANGES } from '../protocol/notice.js';
import type { Hub } from './hub.js';

/** The path of a source and one of its keys, or `null` for all. */
export type Reload = readonly [path: string, key: string | null];

/** Has every replica drop what a source gave, and then tell its subscribers. */
export class SourceReloads {
  readonly #catalog: Catalog;
  readonly #hub: Hub;
  readonly #broadcastDrop: Broadcast<Reload>;
  readonly #broadcastChange: Broadcast<Reload>;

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
    const sources = this.#sources(path);
    const hasIt = (auth: Auth | null): boolean => sources.some((source) => hasKey(source, auth, key));
    for (const notice of LIST_CHANGES) this.#hub.deliverTo(hasIt, notice);
  }

  #sources(path: string): Source[] {
    return this.#catalog.snapshot.sources
      .filter((placed) => placed.path === path)
      .map(({ source }) => source);
  }
}

function hasKey(source: Source, auth: Auth | null, key: string | null): boolean {
  try {
    const own = source.keyOf(auth);
    return own !== undefined && (key === null || own === key);
  } catch {
    // This caller's own requests report the throw.
    return false;
  }
}
