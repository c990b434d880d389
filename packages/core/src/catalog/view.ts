import type { Auth } from '../protocol/auth.js';
import type { ClientCapabilities } from '../protocol/types.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { waitAtMost } from '../support/timers.js';
import type { Namespace } from './namespace.js';
import type { Prompt } from './prompt.js';
import type { Entry, ResourceMatch, Section } from './section.js';
import type { Loaded, PlacedSource, Source } from './source.js';
import type { Tool } from './tool.js';

/** All that a server offers until its catalog next changes, with what it includes. */
export interface Snapshot {
  readonly registered: Section;
  readonly sources: readonly PlacedSource[];
}

/** By the id of each source, the key that it has for a caller. */
export type SourceKeys = Readonly<Record<string, string>>;

type Lookup<Found> = (section: Section) => Found | undefined;

/** What a source gave to a view. A request asks one or two, for which a list costs less than a `Map`. */
interface Asked {
  readonly source: Source;
  readonly loaded: MaybePromise<Loaded> | undefined;
  readonly earlier: Asked | undefined;
}

const ANY = (): boolean => true;
/** How long a source may keep a lookup from the sources after it. */
const GRACE_MS = 250;
/** Reloads that never stop must not hold a list for ever. */
const MAX_PASSES = 8;

/** One caller's catalog: what is registered, and then each source's items for that caller, loaded when needed. */
export class CatalogView {
  readonly #catalog: { readonly snapshot: Snapshot };
  readonly #auth: Auth | null;
  readonly #keys: SourceKeys | undefined;
  /** A view asks each source once, so that middleware and the handler see the same items, or the same failure. */
  #asked: Asked | undefined;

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

  /** The caller's key for each source. One whose `key` throws is left out. */
  keys(): SourceKeys {
    const known = this.#catalog.snapshot.sources.flatMap((placed): [string, string][] => {
      try {
        const key = this.#keyOf(placed);
        return key === undefined ? [] : [[placed.id, key]];
      } catch {
        return [];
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

  /** Every section in the order of precedence, none older than the last reload. */
  sections(passesLeft: number = MAX_PASSES): MaybePromise<Section[]> {
    const { registered, sources } = this.#catalog.snapshot;
    const countDrops = (): number => sources.reduce((sum, { source }) => sum + source.drops, 0);
    const drops = countDrops();
    this.#asked = undefined;
    const loads = sources.map((placed) => this.#attempt(placed));
    const join = (loaded: (Section | undefined)[]): Section[] =>
      checked([registered, ...loaded.filter((each) => each !== undefined)]);
    if (!loads.some(isPromise)) return join(loads as (Section | undefined)[]);
    return Promise.all(loads.map(async (load) => load)).then((loaded) =>
      countDrops() === drops || passesLeft === 0 ? join(loaded) : this.sections(passesLeft - 1),
    );
  }

  /**
   * The first thing that `lookup` finds. A source is loaded only if the sections before it have nothing,
   * and its server `mayHave` the thing.
   */
  find<Found>(
    lookup: Lookup<Found>,
    mayHave: (server: Namespace) => boolean = ANY,
  ): MaybePromise<Found | undefined> {
    const { registered, sources } = this.#catalog.snapshot;
    let found = lookup(registered);
    for (let index = 0; !found && index < sources.length; index++) {
      const placed = sources[index]!;
      const section = mayHave(placed.namespace) ? this.#attempt(placed) : undefined;
      if (isPromise(section)) {
        const rest = sources.slice(index + 1).filter(({ namespace }) => mayHave(namespace));
        return this.#findWhileLoading(lookup, section, rest);
      }
      found = section && lookup(section);
    }
    return found;
  }

  tool(name: string, auth: Auth | null, client?: ClientCapabilities): MaybePromise<Entry<Tool> | undefined> {
    return this.#named(name, (section) => section.tool(name, auth, client));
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

  /** A source that hangs or fails matters only if no other has what is looked for. */
  async #findWhileLoading<Found>(
    lookup: Lookup<Found>,
    loading: Promise<Section | undefined>,
    rest: readonly PlacedSource[],
  ): Promise<Found | undefined> {
    const own = loading.then((section) => section && lookup(section));
    const [next, ...others] = rest;
    if (!next) return own;
    const settled = own.catch(() => undefined);
    const graceOver = waitAtMost(GRACE_MS, (resolve) => void settled.then(resolve)).then(() => undefined);
    const found = await Promise.race([settled, graceOver]);
    if (found) return found;

    const later = this.#findWhileLoading(lookup, Promise.resolve(this.#attempt(next)), others);
    return firstFound([own, later]);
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

  #ask(placed: PlacedSource): MaybePromise<Loaded> | undefined {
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
    return Object.hasOwn(this.#keys, id) ? this.#keys[id] : undefined;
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

/** Whichever lookup finds something first. If none does, it fails when any of them has. */
function firstFound<Found>(lookups: Promise<Found | undefined>[]): Promise<Found | undefined> {
  const finds = lookups.map(async (each) => (await each) ?? Promise.reject(new Error('Nothing was found.')));
  return Promise.any(finds).catch(() => Promise.all(lookups).then(() => undefined));
}
