import { runStartChecks } from '../catalog/start-checks.js';
import { TOOL_OPTIONS } from '../catalog/tool-option.js';
import type { Peer } from '../call/peer.js';
import type { Method } from '../call/method.js';
import { isObject, quote, type JsonObject } from '../support/json.js';
import {
  HOOKS_FOR,
  type Extension,
  type ExtensionHooks,
  type ExtensionHost,
  type ListenFilter,
} from './extension.js';

type Attach = (host: ExtensionHost) => ExtensionHooks | ExtensionHooks[];

/** The hooks with which an extension limits something. Only those of the mounted server run. */
const LIMITING_HOOKS = [
  ['admitToolCall', 'calls'],
  ['finishToolCall', 'results'],
] as const;

export function readExtensions(option: unknown = []): Extension[] {
  const isExtension = (each: unknown): boolean => isObject(each) && HOOKS_FOR in each;
  if (Array.isArray(option) && option.every(isExtension)) return option as Extension[];
  throw new TypeError(
    'extensions must be an array of what defineExtension gives. Await one that is made asynchronously.',
  );
}

/** Joins what several extensions contribute under a name, and throws if two use the same. */
function joined<Value>(
  what: string,
  parts: (Readonly<Record<string, Value>> | undefined)[],
): Map<string, Value> {
  const all = new Map<string, Value>();
  for (const [name, value] of parts.flatMap((part) => Object.entries(part ?? {}))) {
    if (all.has(name))
      throw new TypeError(`The server already has the ${what} ${quote(name)}. Use another name.`);
    all.set(name, value);
  }
  return all;
}

/** The extensions of one server, as one. */
export class Extensions {
  readonly hooks: readonly ExtensionHooks[];
  readonly listenFilters: ReadonlyMap<string, ListenFilter>;
  readonly #host: ExtensionHost;
  readonly #shared = new Map<Extension, ExtensionHooks>();
  /** The eras' tables, which gain the methods of an extension that comes with an included server. */
  readonly #tables: Map<string, Method<never>>[] = [];

  constructor(extensions: readonly Extension[], host: ExtensionHost) {
    this.#host = host;
    this.hooks = extensions.flatMap((extension) => (extension[HOOKS_FOR] as Attach)(host));
    this.listenFilters = joined(
      'listen filter',
      this.hooks.map((each) => each.listenFilters),
    );
    for (const { shared } of this.hooks) if (shared) this.#share(shared);
    // This throws if two extensions have the same id.
    joined(
      'extension',
      this.#of(false).map((each) => each.capabilities),
    );
  }

  /** Throws if a server that this one is to include would lose a limit, or has a shared method whose name is taken. */
  checkInclusion(child: Extensions): void {
    for (const [hook, limited] of LIMITING_HOOKS) {
      const hasHook = ({ hooks }: Extensions): boolean => hooks.some((each) => each[hook]);
      if (!hasHook(child) || hasHook(this)) continue;
      throw new TypeError(
        `include: the server ${quote(child.#host.serverName)} has an extension that limits its ${limited}, which would ` +
          'not apply here. Move that to the extensions of the server that you mount.',
      );
    }
    for (const [extension, { methods }] of child.#shared) {
      if (this.#shared.has(extension)) continue;
      for (const table of this.#tables) joined('method', [Object.fromEntries(table), methods]);
    }
  }

  /** Takes up the shared extensions of a server that this one includes. */
  include(child: Extensions): void {
    for (const extension of child.#shared.keys()) this.#share(extension);
  }

  /** What they add to the server's capabilities now, which also depends on the options of its tools. */
  capabilities(hasSession: boolean): JsonObject {
    const hooks = this.#of(hasSession);
    const extensions = [
      ...this.#ofTools(),
      ...joined(
        'extension',
        hooks.map((each) => each.capabilities),
      ),
    ];
    const root = Object.fromEntries(hooks.flatMap((each) => Object.entries(each.rootCapabilities ?? {})));
    return extensions.length > 0 ? { ...root, extensions: Object.fromEntries(extensions) } : root;
  }

  /** An era's own methods with those of the extensions, which cannot replace one. */
  methods<Client extends Peer>(
    hasSession: boolean,
    own: Readonly<Record<string, Method<Client>>>,
  ): ReadonlyMap<string, Method<Client>> {
    const table = joined('method', [own, ...this.#of(hasSession).map((each) => each.methods)]);
    this.#tables.push(table);
    return table;
  }

  async connect(): Promise<void> {
    runStartChecks(this.#host.catalog);
    for (const each of this.hooks) await each.connect?.();
  }

  start(): void {
    for (const each of this.hooks) each.start?.();
  }

  async drain(drainMs: number): Promise<void> {
    await Promise.all(this.hooks.map(async (each) => each.drain?.(drainMs)));
  }

  async disconnect(): Promise<void> {
    await Promise.all(this.hooks.map(async (each) => each.disconnect?.()));
  }

  #share(extension: Extension): void {
    if (this.#shared.has(extension)) return;
    const hooks = (extension[HOOKS_FOR] as Attach)(this.#host) as ExtensionHooks;
    for (const table of this.#tables) {
      for (const [name, method] of Object.entries(hooks.methods ?? {})) table.set(name, method);
    }
    this.#shared.set(extension, hooks);
  }

  #ofTools(): [string, JsonObject][] {
    return TOOL_OPTIONS.flatMap((option) => {
      if (!option.capabilities) return [];
      const { registered, sources } = this.#host.catalog.snapshot;
      const isUsed =
        sources.length > 0 ||
        [...registered.tools.values()].some(({ item }) => item.option(option) !== undefined);
      return isUsed ? Object.entries(option.capabilities) : [];
    });
  }

  #of(hasSession: boolean): ExtensionHooks[] {
    return [...this.hooks, ...this.#shared.values()].filter(
      ({ isSessionless }) => !(hasSession && isSessionless),
    );
  }
}
