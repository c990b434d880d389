import type { Context } from '../call/types.js';
import { ResourceNotFoundError, UsageError } from '../protocol/errors.js';
import { checkOptionTypes } from '../protocol/option-types.js';
import type { CacheHints, ListedResource } from '../protocol/types.js';
import { isObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { readCacheHints } from './cache-hints.js';
import { Item } from './item.js';
import { toBlocks, type Block } from './resource-contents.js';
import type { Completer, PageRequest, ResourceOptions, UntypedHandler } from './types.js';
import { isSafeVariable, isUriTemplate, UriTemplate } from './uri-template/uri-template.js';

export type Variables = Record<string, string | string[]>;

/** What a template's `list` gave, with each entry as JSON. */
export interface Instances {
  readonly isPaged: boolean;
  readonly entries: readonly string[];
  readonly nextCursor?: string | undefined;
}

const OPTIONS = [
  'name',
  'mimeType',
  'size',
  'annotations',
  'cache',
  'list',
  'watch',
  'complete',
  'unchecked',
];
const HAS_SCHEME = /^(?:[a-z][a-z\d+.-]*:|\{)/i;

/** A resource with a fixed URI, or a template for many. */
export class Resource extends Item {
  readonly listing: string;
  readonly cache: Required<CacheHints>;
  readonly completers: Map<string, Completer>;
  /** Who may hear of a change. With a fixed URI, that is all who pass `scopes` and `visible`. */
  readonly watch: true | ((variables: Variables, ctx: Context) => unknown) | undefined;
  readonly #template: UriTemplate | undefined;
  readonly #mimeType: string | undefined;
  readonly #list: ResourceOptions['list'];
  readonly #unchecked: readonly PropertyKey[];

  constructor(uri: string, options: ResourceOptions, handler: UntypedHandler) {
    super('Resource', uri, options, handler, OPTIONS);
    if (!HAS_SCHEME.test(uri)) throw this.mistake('begin its URI with a scheme, as in catalog://genres.');
    this.#template = isUriTemplate(uri) ? this.#parse(uri) : undefined;
    const variables = this.#template?.variables ?? [];

    this.#unchecked = options.unchecked ?? [];
    if (
      !Array.isArray(this.#unchecked) ||
      this.#unchecked.some((name: string) => !variables.includes(name))
    ) {
      throw this.mistake(
        `unchecked must be an array of its variables: ${variables.join(', ') || 'it has none'}.`,
      );
    }
    this.#list = options.list;
    if (this.#list && (!this.#template || typeof this.#list !== 'function')) {
      throw this.mistake('list must be a function, and only a template takes it.');
    }
    const { watch } = options;
    if (watch !== undefined && (!this.#template || (watch !== true && typeof watch !== 'function'))) {
      throw this.mistake('watch must be true or a function, and only a template takes it.');
    }
    this.watch = this.#template ? watch : true;
    this.completers = this.functions('complete', options.complete, variables);
    this.cache = readCacheHints(this.label, options.cache);
    if (this.isRestricted) this.cache.scope = 'private';

    const { name = uri, mimeType, size, annotations } = options;
    if (size !== undefined && (this.#template || !Number.isSafeInteger(size) || size < 0)) {
      throw this.mistake(
        'size must be a whole number of bytes. A template gives it in each entry of its list.',
      );
    }
    this.#mimeType = mimeType;
    this.listing = this.describe(
      { name, [this.#template ? 'uriTemplate' : 'uri']: uri, mimeType, size, annotations },
      options,
    );
  }

  get isTemplate(): boolean {
    return this.#template !== undefined;
  }

  get listsInstances(): boolean {
    return this.#list !== undefined;
  }

  match(uri: string): Variables | undefined {
    const variables = this.#template?.match(uri);
    const isAllowed = ([name, value]: [string, string | string[]]): boolean =>
      this.#unchecked.includes(name) || isSafeVariable(value);
    return variables && Object.entries(variables).every(isAllowed) ? variables : undefined;
  }

  read(uri: string, variables: Variables, ctx: Context): MaybePromise<Block[]> {
    return andThen(this.handler(variables, ctx), (value) => {
      if (value == null) throw new ResourceNotFoundError(uri);
      return toBlocks(value, uri, this.#mimeType);
    });
  }

  /** The resources that a template stands for: all of them, or one page. */
  async instances(ctx: Context, page: PageRequest): Promise<Instances> {
    const given: unknown = (await this.#list?.(ctx, page)) ?? [];
    if (!isObject(given)) return { isPaged: false, entries: this.toEntries(given) };
    const nextCursor = given.nextCursor ?? undefined;
    if (nextCursor !== undefined && typeof nextCursor !== 'string') {
      throw new UsageError(`${this.label}: the nextCursor of its list must be a string, as String(id) is.`);
    }
    return { isPaged: true, entries: this.toEntries(given.resources), nextCursor: nextCursor || undefined };
  }

  /** Checks what a `list` gave, and gives each entry as JSON. */
  toEntries(listed: unknown): string[] {
    if (!Array.isArray(listed) || !listed.every((each) => typeof each?.uri === 'string')) {
      throw new UsageError(
        `${this.label}: list must give an array of objects with a uri and a name, or { resources, nextCursor }.`,
      );
    }
    return listed.map((each: ListedResource) => {
      // Rows from a database hold nulls, over which clients would refuse the whole list.
      const members = Object.entries(each).filter(([, value]) => value != null);
      const json = JSON.stringify({
        name: each.uri,
        mimeType: this.#mimeType,
        ...Object.fromEntries(members),
      });
      checkOptionTypes(`${this.label}: in an entry of its list`, JSON.parse(json) as object);
      return json;
    });
  }

  #parse(template: string): UriTemplate {
    try {
      return new UriTemplate(template);
    } catch (cause) {
      throw this.mistake((cause as Error).message, cause);
    }
  }
}
