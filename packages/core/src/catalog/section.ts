import type { Owner } from '../context/context.js';
import type { CalledTool } from '../context/types.js';
import type { Auth } from '../protocol/auth.js';
import type { ListedTool } from '../protocol/types.js';
import { normalUri } from '../protocol/uri.js';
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
export class Entry<Offered extends Item> {
  readonly item: Offered;
  readonly name: string;
  readonly namespace: Namespace;
  /** The source that it came from, unless it is registered. */
  readonly sourceId: string | undefined;
  readonly isEnabled: boolean;

  constructor(item: Offered, namespace: Namespace, sourceId: string | undefined) {
    this.item = item;
    this.name = servedName(item, namespace.prefix);
    this.namespace = namespace;
    this.sourceId = sourceId;
    this.isEnabled = item instanceof Tool ? (namespace.switchOf(this.name) ?? item.isEnabledByDefault) : true;
  }

  /** To a caller, a hidden or disabled item is a missing one. */
  existsFor(auth: Auth | null): boolean {
    return this.isEnabled && this.item.isVisibleTo(auth);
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
  readonly hidesResources: boolean;
  readonly restrictsResources: boolean;
  /** The resources with a fixed URI, by its normal form. */
  readonly #fixed: Map<string, Entry<Resource>>;

  constructor(entries: Iterable<Entry<Item>>) {
    for (const entry of entries) {
      const byName: Map<string, Entry<Item>> = this[kindOf(entry.item)];
      if (!byName.has(entry.name)) byName.set(entry.name, entry);
    }
    const resources = [...this.resources.values()];
    this.templates = resources.filter(({ item }) => item.isTemplate);
    const fixed = resources.filter(({ item }) => !item.isTemplate);
    this.#fixed = new Map(fixed.map((entry) => [normalUri(entry.name), entry]));
    this.hidesResources = resources.some(({ item }) => item.mayBeHidden);
    this.restrictsResources = resources.some(({ item }) => item.isRestricted);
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
    for (const entry of this.templates) {
      const variables = entry.item.match(uri);
      if (variables && entry.existsFor(auth)) return { entry, variables };
    }
    return undefined;
  }
}

function existing<Found extends Entry<Item>>(entry: Found | undefined, auth: Auth | null): Found | undefined {
  return entry?.existsFor(auth) ? entry : undefined;
}
