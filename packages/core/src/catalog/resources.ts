import type { Call } from '../context/call.js';
import { HandlerContext } from '../context/context.js';
import { Cacheable } from '../context/method-result.js';
import type { Round } from '../context/round.js';
import type { Context } from '../context/types.js';
import type { Auth } from '../protocol/auth.js';
import { ResourceNotFoundError } from '../protocol/errors.js';
import { checkUriLength, uriParam } from '../protocol/params.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { Listing, type ListSettings } from './listing.js';
import { Registry } from './registry.js';
import { toWire, type Block } from './resource-contents.js';
import type { Resource, Variables } from './resource.js';

interface Match {
  readonly resource: Resource;
  readonly variables: Variables;
}

interface Index {
  readonly templates: Resource[];
  readonly hidesAny: boolean;
  readonly restrictsAny: boolean;
}

/** The server's resources and templates, and the methods that serve them. */
export class Resources extends Registry<Resource> {
  readonly #listing: Listing<Resource>;
  readonly #templateListing: Listing<Resource>;
  #cachedIndex: Index | undefined;

  constructor(settings: ListSettings) {
    super();
    const fixed = (): Resource[] => [...this.items.values()].filter((each) => !each.isTemplate);
    this.#listing = new Listing('resources', settings, fixed);
    this.#templateListing = new Listing('resourceTemplates', settings, () => this.#index.templates);
  }

  protected changed(): void {
    this.#cachedIndex = undefined;
    this.#listing.invalidate();
    this.#templateListing.invalidate();
  }

  get restrictsAny(): boolean {
    return this.#index.restrictsAny;
  }

  list({ call, context }: Round): MaybePromise<Cacheable> {
    const listers = this.#index.templates.filter((each) => each.listsInstances);
    if (listers.length === 0) return this.#listing.page(call);
    const allowed = listers.filter((each) => each.isVisibleTo(call.auth) && each.allows(call.auth));
    const lists = Promise.all(allowed.map((each) => each.instances(context)));
    return lists.then((entries) => this.#listing.page(call, entries.flat()));
  }

  listTemplates(call: Call): Cacheable {
    return this.#templateListing.page(call);
  }

  read(round: Round): MaybePromise<Cacheable> {
    const { call } = round;
    const uri = uriParam(call.request.params);
    const { resource, variables } = this.#open(uri, call.auth);
    round.args = variables;
    return andThen(
      resource.read(uri, variables, round.context),
      (blocks) => new Cacheable({ contents: blocks.map(toWire) }, resource.cache),
    );
  }

  async readFor(uri: string, ctx: Context): Promise<Block[]> {
    const { resource, variables } = this.#open(checkUriLength(uri), ctx.auth);
    const inner = resource.isTemplate ? HandlerContext.forTemplate(ctx, uri, variables) : ctx;
    return resource.read(uri, variables, inner);
  }

  /**
   * Whether a subscription to this URI is accepted. Throws if the caller lacks scopes. A URI that does
   * not exist yet can be watched, unless accepting it would show which others are hidden.
   */
  admitWatcher(uri: string, auth: Auth | null): boolean {
    const match = this.#find(checkUriLength(uri), auth);
    match?.resource.requireScopes(auth);
    return match !== undefined || !this.#index.hidesAny;
  }

  /** The same rule at the time of a notice, since the catalog and a session's token change. */
  mayWatch(uri: string, auth: Auth | null): boolean {
    return this.#find(uri, auth)?.resource.allows(auth) ?? !this.#index.hidesAny;
  }

  #open(uri: string, auth: Auth | null): Match {
    const match = this.#find(uri, auth);
    if (!match) throw new ResourceNotFoundError(uri);
    match.resource.requireScopes(auth);
    return match;
  }

  /** A fixed URI wins, and then the template that was registered first. */
  #find(uri: string, auth: Auth | null): Match | undefined {
    const fixed = this.visible(uri, auth);
    if (fixed && !fixed.isTemplate) return { resource: fixed, variables: {} };
    for (const resource of this.#index.templates) {
      const variables = resource.match(uri);
      if (variables && resource.isVisibleTo(auth)) return { resource, variables };
    }
    return undefined;
  }

  get #index(): Index {
    if (this.#cachedIndex) return this.#cachedIndex;
    const all = [...this.items.values()];
    return (this.#cachedIndex = {
      templates: all.filter((each) => each.isTemplate),
      hidesAny: all.some((each) => each.mayBeHidden),
      restrictsAny: all.some((each) => each.isRestricted),
    });
  }
}
