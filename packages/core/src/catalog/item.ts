import { hasScopes, InsufficientScopeError, readScopes, type Auth } from '../protocol/auth.js';
import { checkOptionTypes } from '../protocol/option-types.js';
import type { ClientCapabilities } from '../protocol/types.js';
import { isObject, quote, type JsonObject } from '../support/json.js';
import { isPromise, markHandled } from '../support/maybe-promise.js';
import { checkOptionNames, wholeNumber } from '../support/options.js';
import type { ItemOptions, UntypedHandler } from './types.js';

const SHARED_OPTIONS = ['title', 'description', 'icons', '_meta', 'scopes', 'visible', 'replay', 'pauseMs'];

/** What tools, resources and prompts share: a name, a handler, and the one access check. */
export abstract class Item {
  /** The name or URI that it is registered under. */
  readonly name: string;
  /** Begins every message about it, as in `Tool "search_books"`. */
  readonly label: string;
  /** Its entry in a list, as JSON. */
  abstract readonly listing: string;
  protected readonly handler: UntypedHandler;
  readonly scopes: readonly string[];
  /** Whether the `scopes` option was given, if only as `[]`. */
  readonly namesScopes: boolean;
  readonly replay: boolean | undefined;
  readonly pauseMs: number | undefined;
  readonly #visible: ItemOptions['visible'];

  constructor(
    kind: string,
    name: string,
    options: ItemOptions,
    handler: UntypedHandler,
    known: readonly string[],
  ) {
    this.name = name;
    this.label = `${kind} ${quote(name)}`;
    if (typeof name !== 'string' || name === '') throw this.mistake('give it a name that is not empty.');
    const hint = known.includes('input') && looksPorted(options) ? INPUT_HINT : '';
    if (!isObject(options as unknown) || typeof handler !== 'function') {
      throw this.mistake(`give an options object and then a handler function.${hint}`);
    }
    checkOptionNames(this.label, options, [...known, ...SHARED_OPTIONS], hint);
    checkOptionTypes(this.label, options);
    this.handler = handler;
    this.scopes = readScopes(this.label, options.scopes);
    this.namesScopes = options.scopes !== undefined;
    this.#visible = options.visible;
    this.replay = options.replay;
    this.pauseMs = wholeNumber(`${this.label}: pauseMs`, options.pauseMs, undefined);
  }

  get mayBeHidden(): boolean {
    return this.#visible !== undefined;
  }

  get isRestricted(): boolean {
    return this.mayBeHidden || this.scopes.length > 0;
  }

  isVisibleTo(auth: Auth | null): boolean {
    if (!this.#visible) return true;
    const isVisible = markHandled(this.#visible(auth));
    if (isPromise(isVisible)) throw this.mistake('visible must give a boolean at once, not a promise.');
    return Boolean(isVisible);
  }

  get dependsOnClient(): boolean {
    return false;
  }

  /** Whether a client with these capabilities is offered it. */
  suits(_client: ClientCapabilities): boolean {
    return true;
  }

  allows(auth: Auth | null): boolean {
    return this.scopes.length === 0 || hasScopes(auth, this.scopes);
  }

  requireScopes(auth: Auth | null): void {
    if (!this.allows(auth)) throw new InsufficientScopeError(this.scopes);
  }

  /** Throws if taking the place of this namesake would drop one of its guards. */
  checkReplaces(old: Item): void {
    const lacks = (option: string, optOut: string): TypeError =>
      this.mistake(
        `it would replace a namesake that has ${option}. Give it ${option} too, or ${optOut} to drop that guard.`,
      );
    if (old.scopes.length > 0 && !this.namesScopes) throw lacks('scopes', 'scopes: []');
    if (old.mayBeHidden && !this.mayBeHidden) throw lacks('visible', 'visible: () => true');
  }

  protected mistake(advice: string, cause?: unknown): TypeError {
    return new TypeError(`${this.label}: ${advice}`, cause === undefined ? undefined : { cause });
  }

  /** Serialises the list entry now, so that no list can fail later. */
  protected describe(own: JsonObject, { title, description, icons, _meta }: ItemOptions): string {
    try {
      return JSON.stringify({ name: undefined, title, description, ...own, icons, _meta });
    } catch (cause) {
      throw this.mistake('its options cannot be published. Use only JSON values in them.', cause);
    }
  }

  /** Reads an option that maps names to functions. */
  protected functions<Fn>(option: string, value: unknown = {}, allowed?: readonly string[]): Map<string, Fn> {
    if (!isObject(value)) throw this.mistake(`${option} must be an object of functions.`);
    for (const [name, each] of Object.entries(value)) {
      if (typeof each !== 'function') throw this.mistake(`${option}.${name} must be a function.`);
      if (allowed?.includes(name) === false) {
        throw this.mistake(
          `${option} names "${name}", which it does not take. It takes: ${allowed.join(', ')}.`,
        );
      }
    }
    return new Map(Object.entries(value) as [string, Fn][]);
  }
}

const INPUT_HINT = ' Write the options as `{ description, input: z.object({ ... }) }`.';

/** In the place of our options, the official SDK takes a description, a raw shape or `{ inputSchema }`. */
function looksPorted(options: unknown): boolean {
  if (!isObject(options)) return typeof options === 'string';
  return Object.entries(options).some(
    ([name, value]) => name !== 'input' && name !== 'output' && isObject(value) && '~standard' in value,
  );
}
