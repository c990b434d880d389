import type { Auth } from '../protocol/auth.js';
import { budget, type Charge } from '../protocol/budget.js';
import { ErrorCode, McpError, UsageError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { isObject, quote } from '../support/json.js';
import { createCache, type LRUCache } from '../support/lru-cache.js';
import { markHandled, type MaybePromise } from '../support/maybe-promise.js';
import { checkOptionNames, wholeNumber } from '../support/options.js';
import { outsideRequests } from '../support/outside-requests.js';
import { startTimer, withDeadline } from '../support/timers.js';
import { Item } from './item.js';
import type { CatalogServer, Namespace } from './namespace.js';
import { warnOfRefusedNames } from './provider-names.js';
import { sizeOfItems } from './size-of-items.js';
import { Entry, kindOf, Section } from './section.js';

/** The options of `source`. */
export interface SourceOptions {
  /** Callers with the same key get the same items, and one without a key gets none. A number counts as its text. */
  key: (auth: Auth | null) => string | number | null | undefined;
  /** How long a replica keeps the items of a key. Default: 60,000. */
  ttlMs?: number;
  /** How many keys a replica keeps. The one used longest ago goes first. Default: 1,000. */
  maxKeys?: number;
}

type Load = (key: string, lifespanContext: unknown) => unknown;

/** All sources pay from one account of the budget, so the key that was loaded first goes first. */
const SOURCES = '\nsources';

/** What a source gave for one key. */
export class SourceItems {
  readonly #items: readonly Item[];
  readonly #sections = new WeakMap<PlacedSource, Section>();
  /** Most sources have one place, and a `WeakMap` for each key is seldom in the processor's cache. */
  #lastPlace: PlacedSource | undefined;
  #lastSection!: Section;

  constructor(items: readonly Item[]) {
    this.#items = items;
  }

  sectionAt(placed: PlacedSource): Section {
    if (placed !== this.#lastPlace) {
      this.#lastSection = this.#sections.get(placed) ?? this.#place(placed);
      this.#lastPlace = placed;
    }
    return this.#lastSection;
  }

  #place(placed: PlacedSource): Section {
    const { id, namespace } = placed;
    for (const item of this.#items) warnOfRefusedNames(item, namespace.server, namespace.prefix);
    const section = new Section(this.#items.map((item) => new Entry(item, namespace, id)));
    this.#sections.set(placed, section);
    return section;
  }
}

interface CacheEntry {
  readonly loaded: SourceItems;
  readonly expiresAt: number;
  readonly timer: NodeJS.Timeout;
  readonly charge: Charge;
}

/** A source as the mounted server reaches it. */
export interface PlacedSource {
  /** Its name, after the path of the server that has it. A reload names it by this. */
  readonly path: string;
  /** Its path, with a number if an earlier source has the same. A task names it by this. */
  readonly id: string;
  readonly source: Source;
  readonly namespace: Namespace;
}

/** Items that depend on the caller. Each key is loaded once, however many wait for it, and then kept for a while. */
export class Source {
  readonly name: string;
  /** Begins every message about it. */
  readonly label: string;
  /** Grows each time that something is dropped. */
  drops = 0;
  readonly #key: SourceOptions['key'];
  readonly #ttlMs: number;
  readonly #load: Load;
  readonly #lifespan: CatalogServer['lifespan'];
  readonly #cache: LRUCache<string, CacheEntry>;
  readonly #loading = new Map<string, Promise<SourceItems>>();

  constructor(name: string, options: SourceOptions, load: Load, { lifespan }: CatalogServer) {
    const label = (this.label = `Source ${quote(name)}`);
    const isComplete =
      isObject(options as unknown) && typeof options.key === 'function' && typeof load === 'function';
    if (typeof name !== 'string' || name === '' || !isComplete) {
      throw new TypeError(
        `${label}: give a name, { key: (auth) => auth?.tenant } and a function that loads.`,
      );
    }
    checkOptionNames(label, options, ['key', 'ttlMs', 'maxKeys']);
    this.name = name;
    this.#key = options.key;
    this.#ttlMs = wholeNumber(`${label}: ttlMs`, options.ttlMs, 60_000, 0);
    this.#cache = createCache({
      // Unlike `max`, this allocates nothing in advance.
      maxSize: wholeNumber(`${label}: maxKeys`, options.maxKeys, 1000),
      sizeCalculation: () => 1,
      dispose({ timer, charge }) {
        clearTimeout(timer);
        charge.release();
      },
    });
    this.#load = load;
    this.#lifespan = lifespan;
  }

  keyOf(auth: Auth | null): string | undefined {
    const key = markHandled(this.#key(auth));
    if (typeof key === 'string' || key == null) return key ?? undefined;
    if (typeof key === 'number') return String(key);
    throw new UsageError(
      `${this.label}: key must give a string or nothing at once, not a promise or an object.`,
    );
  }

  /** As `keyOf`, with no key for a throw, which the caller's own requests report. */
  readonly keyIfAny = (auth: Auth | null): string | undefined => {
    try {
      return this.keyOf(auth);
    } catch {
      return undefined;
    }
  };

  get(key: string): MaybePromise<SourceItems> {
    const cached = this.#cache.get(key);
    if (cached && cached.expiresAt > Date.now()) return cached.loaded;
    return this.#loading.get(key) ?? outsideRequests(() => this.#start(key));
  }

  /** Forgets one key, or all. A load that is under way serves those who already wait for it, and is not kept. */
  drop(key?: string): void {
    this.drops++;
    for (const known of [this.#cache, this.#loading]) {
      if (key === undefined) known.clear();
      else known.delete(key);
    }
  }

  #start(key: string): Promise<SourceItems> {
    const given = Promise.resolve(this.#lifespan.starting).then(() => this.#load(key, this.#lifespan.value));
    const isCurrent = (): boolean => this.#loading.get(key) === loading;
    const loading: Promise<SourceItems> = withDeadline(given, LIMITS.sourceLoadMs, () => this.#tooSlow())
      .then((value) => {
        const items = this.#check(value);
        const loaded = new SourceItems(items);
        if (isCurrent()) this.#keep(key, loaded, sizeOfItems(items));
        return loaded;
      })
      .finally(() => isCurrent() && this.#loading.delete(key));
    this.#loading.set(key, loading);
    return loading;
  }

  #check(given: unknown): Item[] {
    if (!Array.isArray(given) || !given.every((each) => each instanceof Item)) {
      throw new UsageError(
        `${this.label} must give an array of what defineTool, defineResource and definePrompt make.`,
      );
    }
    const names = new Set<string>();
    for (const item of given) {
      const name = `${kindOf(item)} ${item.name}`;
      if (names.has(name))
        throw new TypeError(`${this.label} gave ${item.label} twice. Give each a name of its own.`);
      names.add(name);
    }
    return [...given];
  }

  /** The timer frees a key that nobody asks for again, and the budget does when it needs the room. */
  #keep(key: string, loaded: SourceItems, bytes: number): void {
    const evict = (): void => void this.#cache.delete(key);
    const timer = startTimer(this.#ttlMs, evict).unref();
    // One key fits however large it is, or each of its requests would load it.
    const charge = budget.chargeSpare(SOURCES, Math.min(bytes, budget.capacity / 2), { evict });
    this.#cache.set(key, { loaded, expiresAt: Date.now() + this.#ttlMs, timer, charge });
  }

  #tooSlow(): McpError {
    const message = `${this.label} did not load within ${LIMITS.sourceLoadMs} ms. Try again later.`;
    return new McpError(ErrorCode.InternalError, message);
  }
}
