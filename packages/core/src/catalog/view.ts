import type { Auth } from '../protocol/auth.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import type { Namespace } from './namespace.js';
import type { Prompt } from './prompt.js';
import type { Entry, ResourceMatch, Section } from './section.js';
import type { SourceItems, PlacedSource, Source } from './source.js';
import type { Tool } from './tool.js';

/** All that a server offers until its catalog next changes, with what it includes. */
export interface Snapshot {
  readonly registered: Section;
  readonly sources: readonly PlacedSource[];
}

/** By the id of each source, the key that it has for a caller, or `null` if its `key` function threw. */
export type SourceKeys = Readonly<Record<string, string | null>>;

type Lookup<Found> = (section: Section) => Found | undefined;

/** What a source gave to a view, as a linked list. A request asks one or two sources, so that costs less than a `Map`. */
interface SourceLookup {
  readonly source: Source;
  readonly loaded: MaybePromise<SourceItems> | undefined;
  readonly earlier: SourceLookup | undefined;
}

const ANY = (): boolean => true;

/** One caller's catalog: what is registered, and then each source's items for that caller, loaded when needed. */
export class CatalogView {
  readonly #catalog: { readonly snapshot: Snapshot };
  readonly #auth: Auth | null;
  readonly #keys: SourceKeys | undefined;
  /** A view asks each source once, so that middleware and the handler see the same items, or the same failure. */
  #asked: SourceLookup | undefined;

  /** `keys` stand in for the `key` functions, for a caller who was stored without some claims. */
  constructor(catalog: { readonly snapshot: Snapshot }, auth: Auth | null, keys?: SourceKeys) {
    this.#catalog = catalog;
    this.#auth = auth;
    this.#keys = keys;
  }

  /** A view for the same caller that asks the sources again, and so sees a reload or retries a failed load. */
  renewed(): CatalogView {
    return new CatalogView(this.#catalog, this.#auth, this.#keys);
  }

  get registered(): Section {
    return this.#catalog.snapshot.registered;
  }

  get hasSources(): boolean {
    return this.#catalog.snapshot.sources.length > 0;
  }

  /** The caller's key for each source. */
  keys(): SourceKeys {
    const known = this.#catalog.snapshot.sources.flatMap((placed): [string, string | null][] => {
      try {
        const key = this.#keyOf(placed);
        return key === undefined ? [] : [[placed.id, key]];
      } catch {
        return [[placed.id, null]];
      }
    });
    return Object.fromEntries(known);
  }

  /** The section of one source, or with no id the registered one. */
  section(sourceId: string | undefined): MaybePromise<Section | undefined> {
    if (sourceId === undefined) return this.registered;
    const placed = this.#catalog.snapshot.sources.find(({ id }) => id === sourceId);
    return placed && this.#sectionOf(placed);
  }

  /**
   * Every section in the order of precedence. If a reload comes while they load, they are loaded again, or this list
   * could reach a client after a newer one. That happens only once, so that frequent reloads cannot starve it.
   */
  sections(mayLoadAgain = true): MaybePromise<Section[]> {
    const { registered, sources } = this.#catalog.snapshot;
    const countDrops = (): number => sources.reduce((sum, { source }) => sum + source.drops, 0);
    const drops = countDrops();
    this.#asked = undefined;
    const loads = sources.map((placed) => this.#attempt(placed));
    const join = (loaded: (Section | undefined)[]): Section[] =>
      checked([registered, ...loaded.filter((each) => each !== undefined)]);
    if (!loads.some(isPromise)) return join(loads as (Section | undefined)[]);
    return Promise.all(loads.map(async (load) => load)).then((loaded) =>
      mayLoadAgain && countDrops() !== drops ? this.sections(false) : join(loaded),
    );
  }

  /**
   * The first thing that `lookup` finds. A source is loaded only if the sections before it have nothing, and its
   * server `mayHave` the thing. If that load fails, so does the lookup: a later namesake may lack this one's guards.
   */
  find<Found>(
    lookup: Lookup<Found>,
    mayHave: (server: Namespace) => boolean = ANY,
  ): MaybePromise<Found | undefined> {
    const { registered, sources } = this.#catalog.snapshot;
    return lookup(registered) ?? this.#findFrom(0, sources, lookup, mayHave);
  }

  tool(name: string, auth: Auth | null): MaybePromise<Entry<Tool> | undefined> {
    return this.#named(name, (section) => section.tool(name, auth));
  }

  prompt(name: string, auth: Auth | null): MaybePromise<Entry<Prompt> | undefined> {
    return this.#named(name, (section) => section.prompt(name, auth));
  }

  /** The resource under a URI. If it comes with a tool whose scopes the caller lacks, another section's tool may do. */
  resource(uri: string, auth: Auth | null): MaybePromise<ResourceMatch | undefined> {
    return andThen(
      this.find((section) => section.resource(uri, auth)),
      (first) => {
        if (!first || first.entry.guard === first.entry.item || first.entry.guard.allows(auth)) return first;
        const allowed = this.find((section) => {
          const match = section.attachedResource(uri, auth);
          return match?.entry.guard.allows(auth) ? match : undefined;
        });
        return andThen(allowed, (match) => match ?? first);
      },
    );
  }

  /** The sources of an included server can give only names that have its prefix. */
  #named<Found>(name: string, lookup: Lookup<Found>): MaybePromise<Found | undefined> {
    return this.find(lookup, ({ prefix }) => name.startsWith(prefix));
  }

  #findFrom<Found>(
    index: number,
    sources: readonly PlacedSource[],
    lookup: Lookup<Found>,
    mayHave: (server: Namespace) => boolean,
  ): MaybePromise<Found | undefined> {
    const placed = sources[index];
    if (!placed) return undefined;
    return andThen(
      mayHave(placed.namespace) ? this.#attempt(placed) : undefined,
      (section) => (section && lookup(section)) ?? this.#findFrom(index + 1, sources, lookup, mayHave),
    );
  }

  /** As `#sectionOf`, with a throw as a rejection. */
  #attempt(placed: PlacedSource): MaybePromise<Section | undefined> {
    try {
      return this.#sectionOf(placed);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #sectionOf(placed: PlacedSource): MaybePromise<Section | undefined> {
    const loaded = this.#ask(placed);
    return isPromise(loaded) ? loaded.then((each) => each.sectionAt(placed)) : loaded?.sectionAt(placed);
  }

  #ask(placed: PlacedSource): MaybePromise<SourceItems> | undefined {
    const { source } = placed;
    for (let asked = this.#asked; asked; asked = asked.earlier) {
      if (asked.source === source) return asked.loaded;
    }
    const key = this.#keyOf(placed);
    const loaded = key === undefined ? undefined : source.get(key);
    this.#asked = { source, loaded, earlier: this.#asked };
    return loaded;
  }

  #keyOf({ id, source }: PlacedSource): string | undefined {
    if (!this.#keys) return source.keyOf(this.#auth);
    const key = Object.hasOwn(this.#keys, id) ? this.#keys[id] : undefined;
    if (key !== null) return key;
    throw new Error(
      `${source.label}: its key function threw when this work was accepted. Mend that function.`,
    );
  }
}

/** Throws if a tool's resource has the URI of another section's, since a client would get the wrong one. */
function checked(sections: Section[]): Section[] {
  for (const section of sections) {
    for (const entry of section.attached) {
      for (const other of sections) if (other !== section) other.checkAttachable(entry);
    }
  }
  return sections;
}
