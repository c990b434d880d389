import type { Owner, ServedEntry } from '../call/frame.js';
import type { StoredCaller } from '../call/stored-caller.js';
import type { CalledTool } from '../call/types.js';
import type { Auth } from '../protocol/auth.js';
import { invalidRequest } from '../protocol/errors.js';
import type { ClientCapabilities, ListedTool } from '../protocol/types.js';
import { normalUri } from '../protocol/uri.js';
import { checkSameResource } from './attached.js';
import type { Item } from './item.js';
import type { Namespace } from './namespace.js';
import type { Prompt } from './prompt.js';
import { Resource, type Variables } from './resource.js';
import { Tool } from './tool.js';

export type Kind = 'tools' | 'prompts' | 'resources';

export function kindOf(item: Item): Kind {
  if (item instanceof Tool) return 'tools';
  return item instanceof Resource ? 'resources' : 'prompts';
}

/** Tools and prompts get the prefix of an included server. Resources keep their URIs. */
export function servedName(item: Item, prefix: string): string {
  return item instanceof Resource ? item.name : prefix + item.name;
}

/** An item as the mounted server offers it. */
export class Entry<Offered extends Item> implements ServedEntry {
  readonly item: Offered;
  readonly name: string;
  readonly namespace: Namespace;
  /** The source that it came from, unless it is registered. */
  readonly sourceId: string | undefined;
  readonly isEnabled: boolean;
  /** Whose `scopes` and `visible` apply: the item's own, or those of the tool that it comes with. */
  readonly guard: Item;

  constructor(item: Offered, namespace: Namespace, sourceId: string | undefined, tool?: Entry<Tool>) {
    this.item = item;
    this.guard = tool?.item ?? item;
    this.name = servedName(item, namespace.prefix);
    this.namespace = namespace;
    this.sourceId = sourceId;
    this.isEnabled =
      item instanceof Tool
        ? (namespace.switchOf(this.name) ?? item.isEnabledByDefault)
        : (tool?.isEnabled ?? true);
  }

  /** False for an item that is disabled, hidden from the caller or, if `client` is given, not offered to that client. */
  existsFor(auth: Auth | null, client?: ClientCapabilities): boolean {
    return this.isEnabled && this.guard.isVisibleTo(auth) && (!client || this.item.suits(client));
  }

  checkAccess(caller: StoredCaller): void {
    const { item, guard } = this;
    if (!guard.isVisibleTo(caller.auth))
      throw invalidRequest('This caller no longer has access to the call.', 'forbidden');
    if (item instanceof Tool) item.admit(caller);
    else guard.requireScopes(caller.auth);
  }

  /** Its entry in a list, as JSON. */
  listing(needsObjectOutput = false): string {
    const { item, name } = this;
    const json = needsObjectOutput && item instanceof Tool ? item.wrappedListing : item.listing;
    return name === item.name ? json : JSON.stringify({ ...(JSON.parse(json) as object), name });
  }

  describeTo({ prefix }: Owner): CalledTool {
    const {
      name: _name,
      inputSchema: _input,
      outputSchema: _output,
      icons: _icons,
      ...facts
    } = JSON.parse(this.item.listing) as ListedTool;
    return { name: this.name.startsWith(prefix) ? this.name.slice(prefix.length) : this.name, ...facts };
  }
}

export interface ResourceMatch {
  readonly entry: Entry<Resource>;
  readonly variables: Variables;
}

/** Entries that are looked up together: all that is registered, or what a source gave for one key. It never changes. */
export class Section {
  readonly tools = new Map<string, Entry<Tool>>();
  readonly prompts = new Map<string, Entry<Prompt>>();
  /** Those with a fixed URI, and templates. */
  readonly resources = new Map<string, Entry<Resource>>();
  readonly templates: Entry<Resource>[];
  /** The resources that come with tools, once for each of their tools. */
  readonly attached: Entry<Resource>[] = [];
  readonly hidesResources: boolean;
  readonly restrictsResources: boolean;
  /** The resources with a fixed URI, by its normal form. */
  readonly #fixed: Map<string, Entry<Resource>>;
  readonly #attachedByUri = new Map<string, Entry<Resource>[]>();

  constructor(entries: Iterable<Entry<Item>>) {
    for (const entry of entries) {
      const byName: Map<string, Entry<Item>> = this[kindOf(entry.item)];
      if (!byName.has(entry.name)) byName.set(entry.name, entry);
    }
    const resources = [...this.resources.values()];
    this.templates = resources.filter(({ item }) => item.isTemplate);
    const fixed = resources.filter(({ item }) => !item.isTemplate);
    this.#fixed = new Map(fixed.map((entry) => [normalUri(entry.name), entry]));
    for (const tool of this.tools.values()) {
      for (const item of tool.item.resources)
        this.#attach(new Entry(item, tool.namespace, tool.sourceId, tool));
    }
    const all = [...resources, ...this.attached];
    this.hidesResources = all.some(({ guard }) => guard.mayBeHidden);
    this.restrictsResources = all.some(({ guard }) => guard.isRestricted);
  }

  /** Throws if this section serves something else under the URI of a resource that comes with a tool. */
  checkAttachable({ item, guard }: Entry<Resource>): void {
    const uri = normalUri(item.name);
    const other = this.#fixed.get(uri) ?? this.#attachedByUri.get(uri)?.[0];
    if (other) checkSameResource([item, guard], [other.item, other.guard]);
  }

  tool(name: string, auth: Auth | null): Entry<Tool> | undefined {
    return existing(this.tools.get(name), auth);
  }

  prompt(name: string, auth: Auth | null): Entry<Prompt> | undefined {
    return existing(this.prompts.get(name), auth);
  }

  /** By the URI or template that it was defined with. */
  definedResource(name: string, auth: Auth | null): Entry<Resource> | undefined {
    return existing(this.resources.get(name), auth);
  }

  /** A fixed URI wins, however it is escaped, and then the template that was defined first. */
  resource(uri: string, auth: Auth | null): ResourceMatch | undefined {
    const fixed = existing(this.resources.get(uri) ?? this.#fixed.get(normalUri(uri)), auth);
    if (fixed && !fixed.item.isTemplate) return { entry: fixed, variables: {} };
    const attached = this.attachedResource(uri, auth);
    if (attached) return attached;
    for (const entry of this.templates) {
      const variables = entry.item.match(uri);
      if (variables && entry.existsFor(auth)) return { entry, variables };
    }
    return undefined;
  }

  /** A resource that comes with tools, through one whose scopes the caller has if there is such a tool. */
  attachedResource(uri: string, auth: Auth | null): ResourceMatch | undefined {
    if (this.attached.length === 0) return undefined;
    const entries = this.#attachedByUri.get(normalUri(uri))?.filter((each) => each.existsFor(auth));
    const entry = entries?.find(({ guard }) => guard.allows(auth)) ?? entries?.[0];
    return entry && { entry, variables: {} };
  }

  #attach(entry: Entry<Resource>): void {
    this.checkAttachable(entry);
    this.attached.push(entry);
    const uri = normalUri(entry.name);
    if (!this.#attachedByUri.get(uri)?.push(entry)) this.#attachedByUri.set(uri, [entry]);
  }
}

function existing<Found extends Entry<Item>>(entry: Found | undefined, auth: Auth | null): Found | undefined {
  return entry?.existsFor(auth) ? entry : undefined;
}
