import type { Sealer } from '../backend/sealer.js';
import type { Instances, Resource } from '../catalog/resource.js';
import type { Entry, Section } from '../catalog/section.js';
import type { CatalogView } from '../catalog/view.js';
import type { PageRequest } from '../catalog/types.js';
import { logIfUnexpected } from '../call/failures.js';
import type { Cacheable } from '../call/method-result.js';
import type { Frame } from '../call/frame.js';
import { callerKey } from '../protocol/auth.js';
import type { JsonObject } from '../support/json.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import { hasMiddlewareToPass, serveEntry } from './included.js';
import { badCursor, entriesFor, Listing, type ListSettings } from './listing.js';

/** Where a page begins. A sealed `v1.` cursor holds this and its caller. */
interface Position {
  /** The template to go on with. Without one, `skip` counts from the first fixed resource. */
  readonly template?: string | undefined;
  /** What that template's `list` gave as its `nextCursor`. */
  readonly cursor?: string | undefined;
  readonly skip: number;
}

function fixedOf({ resources, attached }: Section): Entry<Resource>[] {
  return [...resources.values(), ...attached].filter(({ item }) => !item.isTemplate);
}

/**
 * Runs a template's `list` inside the middleware of the included servers that lead to it. If that refuses the caller,
 * the template's resources are left out, so that the list still has those of the other servers.
 */
async function instancesOf(entry: Entry<Resource>, outer: Frame, page: PageRequest): Promise<Instances> {
  const isGuarded = hasMiddlewareToPass(entry, outer);
  let hasBegun = false;
  let listed: Instances = { isPaged: false, entries: [] };
  try {
    const served = await serveEntry(entry, outer.child(), async ({ context }) => {
      hasBegun = true;
      listed = await entry.item.instances(context, page);
      return isGuarded ? { resources: listed.entries.map((json): unknown => JSON.parse(json)) } : {};
    });
    return isGuarded
      ? { ...listed, entries: entry.item.toEntries((served as JsonObject).resources ?? []) }
      : listed;
  } catch (error) {
    if (hasBegun || !isGuarded) throw error;
    logIfUnexpected(error, outer.call);
    return listed;
  }
}

/** Serves `resources/list`: the fixed resources, and then what each template's `list` gives. */
export class ResourceList {
  readonly #listing: Listing<Resource>;
  readonly #sealer: Sealer;

  constructor(settings: ListSettings, sealer: Sealer) {
    this.#listing = new Listing({ field: 'resources', entriesOf: fixedOf }, settings);
    this.#sealer = sealer;
  }

  page(view: CatalogView, frame: Frame): MaybePromise<Cacheable> {
    const isFixed = !view.hasSources && !view.registered.templates.some(({ item }) => item.listsInstances);
    return isFixed ? this.#listing.page(view, frame) : this.#pageWithTemplates(view, frame);
  }

  async #pageWithTemplates(view: CatalogView, frame: Frame): Promise<Cacheable> {
    const { auth } = frame.call;
    const start = this.#readCursor(frame);
    const sections = await view.sections();
    const listers = entriesFor(sections, ({ templates }) => templates, auth).filter(
      ({ item }) => item.listsInstances && item.allows(auth),
    );
    const first = start.template === undefined ? 0 : listers.findIndex(({ name }) => name === start.template);
    if (first === -1) throw badCursor();

    const page = new Page(this.#listing.pageSize, start);
    if (start.template === undefined)
      page.take(this.#listing.entries(sections, auth).map((each) => each.listing()));
    for (const entry of listers.slice(first)) {
      const { name } = entry;
      if (page.isFullBefore(name)) break;
      const cursor = name === start.template ? start.cursor : undefined;
      const { isPaged, entries, nextCursor } = await instancesOf(entry, frame, { cursor, limit: page.room });
      if (isPaged) page.takePage(name, entries, nextCursor);
      else page.take(entries, name);
    }
    return this.#listing.privately(
      this.#listing.serialize(page.entries, page.next && this.#cursorOf(page.next, frame)),
    );
  }

  /** A template's own cursor is sealed, so that it comes back unchanged and only from the same caller. */
  #cursorOf(position: Position, { call }: Frame): string {
    if (position.template === undefined) return this.#listing.cursorAt(position.skip);
    return this.#sealer.seal('cursor', JSON.stringify({ ...position, caller: callerKey(call.auth) }));
  }

  #readCursor({ request, call }: Frame): Position {
    const { cursor } = request.params;
    const text = typeof cursor === 'string' ? this.#sealer.open('cursor', cursor) : undefined;
    if (text === undefined) return { skip: this.#listing.readOffset(cursor) };
    const position = JSON.parse(text) as Position & { caller: string };
    if (position.caller !== callerKey(call.auth)) throw badCursor();
    return position;
  }
}

/** Collects one page. Until a template pages by itself, the next page is named by a plain offset. */
class Page {
  readonly entries: string[] = [];
  next: Position | undefined;
  readonly #size: number;
  #skip: number;
  /** The offset of the next page, while offsets still count. */
  #end: number | undefined;

  constructor(size: number, { template, skip }: Position) {
    this.#size = size;
    this.#skip = skip;
    this.#end = template === undefined ? skip + size : undefined;
  }

  get room(): number {
    return this.#size - this.entries.length;
  }

  isFullBefore(template: string): boolean {
    if (this.room <= 0) this.next ??= this.#at(template, 0);
    return this.next !== undefined;
  }

  /** Takes this page's share of a whole list. */
  take(all: readonly string[], template?: string): void {
    const until = this.#skip + this.room;
    this.#add(all.slice(this.#skip, until));
    this.#skip = Math.max(this.#skip - all.length, 0);
    if (until < all.length) this.next = this.#at(template, until);
  }

  /** Takes all of a template's own page, since a row that is left out would never come again. */
  takePage(template: string, entries: readonly string[], cursor: string | undefined): void {
    this.#add(entries);
    this.#skip = 0;
    this.#end = undefined;
    if (cursor !== undefined) this.next = { template, cursor, skip: 0 };
  }

  #add(entries: readonly string[]): void {
    for (const entry of entries) this.entries.push(entry);
  }

  #at(template: string | undefined, skip: number): Position {
    return this.#end === undefined ? { template, skip } : { skip: this.#end };
  }
}
