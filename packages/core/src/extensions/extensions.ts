import type { Peer } from '../context/call.js';
import type { Method } from '../context/method.js';
import { isObject, quote, type JsonObject } from '../support/json.js';
import {
  ATTACH,
  type Extension,
  type ExtensionHooks,
  type ExtensionHost,
  type ListenFilter,
} from './extension.js';

type Attach = (host: ExtensionHost) => ExtensionHooks;

export function readExtensions(option: unknown = []): Extension[] {
  const isExtension = (each: unknown): boolean => isObject(each) && ATTACH in each;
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

  constructor(extensions: readonly Extension[], host: ExtensionHost) {
    this.hooks = extensions.map((extension) => (extension[ATTACH] as Attach)(host));
    this.listenFilters = joined(
      'listen filter',
      this.hooks.map((each) => each.listenFilters),
    );
  }

  capabilities(hasSession: boolean): JsonObject {
    return Object.fromEntries(
      joined(
        'extension',
        this.#of(hasSession).map((each) => each.capabilities),
      ),
    );
  }

  /** An era's own methods with those of the extensions, which cannot replace one. */
  methods<Client extends Peer>(
    hasSession: boolean,
    own: Readonly<Record<string, Method<Client>>>,
  ): ReadonlyMap<string, Method<Client>> {
    return joined('method', [own, ...this.#of(hasSession).map((each) => each.methods)]);
  }

  async connect(): Promise<void> {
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

  #of(hasSession: boolean): ExtensionHooks[] {
    return this.hooks.filter(({ isSessionless }) => !(hasSession && isSessionless));
  }
}
