import type { Frame } from '../call/frame.js';
import type { Auth } from '../protocol/auth.js';
import { normalUri } from '../protocol/uri.js';
import { quote } from '../support/json.js';
import { checkSameResource, type UriOwner } from './attached.js';
import type { Item } from './item.js';
import { Namespace, pathSegment, type CatalogServer } from './namespace.js';
import { warnOfRefusedNames } from './provider-names.js';
import { Resource } from './resource.js';
import { Entry, kindOf, Section, servedName, type Kind } from './section.js';
import type { PlacedSource, Source } from './source.js';
import { Tool } from './tool.js';
import { CatalogView, type Snapshot, type SourceKeys } from './view.js';

interface Inclusion<Server extends CatalogServer> {
  readonly catalog: Catalog<Server>;
  readonly prefix: string;
}

/** Where a catalog's items are served: in which catalog, with which prefix on their names and path on their sources' ids. */
export interface Placement<Server extends CatalogServer> extends Inclusion<Server> {
  readonly path: string;
}

/** What one server has been given to offer: items, sources, and the catalogs of the servers that it includes. */
export class Catalog<Server extends CatalogServer = CatalogServer> {
  readonly server: Server;
  readonly namespace: Namespace;
  readonly #items: Record<Kind, Map<string, Item>> = {
    tools: new Map(),
    prompts: new Map(),
    resources: new Map(),
  };
  readonly #toolsWithResources = new Map<string, Tool>();
  readonly #sources = new Map<string, Source>();
  readonly #children: Inclusion<Server>[] = [];
  readonly #parents: Inclusion<Server>[] = [];
  /** Serves every caller while there is no source. */
  readonly #sharedView = new CatalogView(this, null);
  #snapshot: Snapshot | undefined;

  constructor(server: Server) {
    this.server = server;
    this.namespace = new Namespace(server);
  }

  get snapshot(): Snapshot {
    if (this.#snapshot) return this.#snapshot;
    const [entries, sources]: [Entry<Item>[], PlacedSource[]] = [[], []];
    this.#collect(this.namespace, entries, sources);
    return (this.#snapshot = { registered: new Section(entries), sources });
  }

  /** The caller's view. `keys` are those that an earlier view of the same caller gave. */
  viewFor(auth: Auth | null, keys?: SourceKeys): CatalogView {
    return this.snapshot.sources.length === 0 ? this.#sharedView : new CatalogView(this, auth, keys);
  }

  /** The view that a call's middleware and its handler share. */
  viewOf({ root, call }: Frame): CatalogView {
    if (this.snapshot.sources.length === 0) return this.#sharedView;
    return (root.view ??= this.viewFor(call.auth)) as CatalogView;
  }

  /** The server that a tool of this name and source belongs to, or the mounted one if there is none. */
  ownerOf(toolName: string, sourceId: string | undefined): Namespace {
    const { registered, sources } = this.snapshot;
    const found =
      sourceId === undefined ? registered.tools.get(toolName) : sources.find(({ id }) => id === sourceId);
    return found?.namespace ?? this.namespace;
  }

  /** This catalog, and each that includes it at any depth. */
  *placements(prefix = '', path = ''): Generator<Placement<Server>> {
    yield { catalog: this, prefix, path };
    for (const parent of this.#parents) {
      yield* parent.catalog.placements(
        parent.prefix + prefix,
        pathSegment(this.server, parent.prefix) + path,
      );
    }
  }

  /** This server if it has a source of this name, and otherwise the included ones that do. */
  serversWithSource(name: string): Server[] {
    if (this.#sources.has(name)) return [this.server];
    return this.#children.flatMap(({ catalog }) => catalog.serversWithSource(name));
  }

  /** Throws if the name is taken. */
  register(item: Item): void {
    if (this.#items[kindOf(item)].has(item.name)) {
      throw new Error(`${item.label} is already registered. Choose another name, or remove that one first.`);
    }
    this.replace(item);
  }

  /** Takes the place of a namesake of this server's own. */
  replace(item: Item): void {
    const items = this.#items[kindOf(item)];
    const old = items.get(item.name);
    if (old) item.checkReplaces(old);
    else this.#checkFree(item, '');
    this.#checkUris(item, old);
    warnOfRefusedNames(item, this.server);
    items.set(item.name, item);
    if (item instanceof Tool) {
      if (item.resources.length > 0) this.#toolsWithResources.set(item.name, item);
      else this.#toolsWithResources.delete(item.name);
    }
    this.changed();
  }

  remove(kind: Kind, name: string): boolean {
    const existed = this.#items[kind].delete(name);
    if (kind === 'tools') this.#toolsWithResources.delete(name);
    if (existed) this.changed();
    return existed;
  }

  addSource(source: Source): void {
    if (this.#sources.has(source.name)) {
      throw new Error(`The source ${quote(source.name)} is already registered. Choose another name.`);
    }
    this.#sources.set(source.name, source);
    this.changed();
  }

  include(child: Catalog<Server>, prefix: string): void {
    if ([...this.placements()].some(({ catalog }) => catalog === child)) {
      const [parentName, childName] = [quote(this.server.name), quote(child.server.name)];
      throw new Error(
        `Including ${childName} in ${parentName} would form a cycle, since ${childName} already serves that server's ` +
          'items. Move what they share into a third server.',
      );
    }
    const { tools, prompts, resources } = child.snapshot.registered;
    for (const { item, namespace } of [...tools.values(), ...prompts.values(), ...resources.values()]) {
      this.#checkFree(item, prefix + namespace.prefix);
      this.#checkUris(item, undefined);
      if (prefix) warnOfRefusedNames(item, this.server, prefix + namespace.prefix);
    }
    this.#children.push({ catalog: child, prefix });
    child.#parents.push({ catalog: this, prefix });
    this.changed();
  }

  /** Forgets whatever was worked out from the items, here and wherever they are included. */
  changed(): void {
    this.#snapshot = undefined;
    for (const { catalog } of this.#parents) catalog.changed();
  }

  #checkFree(item: Item, innerPrefix: string): void {
    for (const { catalog, prefix } of this.placements(innerPrefix)) {
      if (!catalog.serves(kindOf(item), servedName(item, prefix))) continue;
      throw new Error(
        `${item.label} clashes with ${quote(servedName(item, prefix))}, which ${quote(catalog.server.name)} already ` +
          'serves. Rename one of them, or include its server under another prefix.',
      );
    }
  }

  /** Throws if a resource that comes with a tool would share its URI with another, wherever both are served. */
  #checkUris(item: Item, replaced: Item | undefined): void {
    const isTool = item instanceof Tool;
    for (const resource of isTool ? item.resources : item instanceof Resource ? [item] : []) {
      for (const { catalog } of this.placements()) {
        for (const [other, owner] of catalog.#uriOwners(isTool)) {
          if (owner !== replaced && normalUri(other.name) === normalUri(resource.name))
            checkSameResource([resource, item], [other, owner]);
        }
      }
    }
  }

  /** The resources that come with tools, here and in included servers, and on request the registered ones. */
  *#uriOwners(withRegistered: boolean): Generator<UriOwner> {
    for (const tool of this.#toolsWithResources.values())
      for (const resource of tool.resources) yield [resource, tool];
    if (withRegistered) for (const item of this.#items.resources.values()) yield [item as Resource, item];
    for (const { catalog } of this.#children) yield* catalog.#uriOwners(withRegistered);
  }

  /** Whether the name is registered here or in an included server. Unlike `snapshot`, this builds nothing. */
  serves(kind: Kind, name: string): boolean {
    if (this.#items[kind].has(name)) return true;
    return this.#children.some(({ catalog, prefix }) =>
      kind === 'resources'
        ? catalog.serves(kind, name)
        : name.startsWith(prefix) && catalog.serves(kind, name.slice(prefix.length)),
    );
  }

  #collect(namespace: Namespace, entries: Entry<Item>[], sources: PlacedSource[]): void {
    for (const items of Object.values(this.#items)) {
      for (const item of items.values()) entries.push(new Entry(item, namespace, undefined));
    }
    for (const source of this.#sources.values()) {
      const path = namespace.path + source.name;
      const earlier = sources.filter((other) => other.path === path).length;
      sources.push({ path, id: earlier === 0 ? path : `${path}#${earlier + 1}`, source, namespace });
    }
    for (const { catalog, prefix } of this.#children) {
      catalog.#collect(new Namespace(catalog.server, namespace, prefix), entries, sources);
    }
  }
}
