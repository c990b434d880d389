import { withoutToken } from '../call/bearer-token.js';
import { watchFrame, type Caller } from '../call/detached.js';
import type { Frame, Services } from '../call/frame.js';
import type { Catalog } from '../catalog/catalog.js';
import type { ResourceMatch } from '../catalog/section.js';
import type { CatalogView } from '../catalog/view.js';
import { uriOfTopic } from '../protocol/notice.js';
import { checkUriLength } from '../protocol/params.js';
import { normalUri } from '../protocol/uri.js';
import type { Logger } from '../support/logger.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { withDeadline } from '../support/timers.js';
import { warnOnce } from '../support/warn-once.js';
import type { AccessRule } from './checked-delivery.js';

/** A `watch` that hangs would hold up its subscriber's later notices. */
const WATCH_TIMEOUT_MS = 10_000;

/** Whether the included servers that lead to a resource let a subscription through their middleware. */
type PassesMiddleware = (match: ResourceMatch, uri: string, frame: Frame) => Promise<boolean>;

/** Decides who may hear that a resource has changed: when they subscribe, and again at each notice. */
export class WatchAccess {
  readonly #catalog: Catalog;
  readonly #services: () => Services;
  readonly #passesMiddleware: PassesMiddleware;
  readonly #log: Logger;

  constructor(catalog: Catalog, services: () => Services, passesMiddleware: PassesMiddleware, log: Logger) {
    this.#catalog = catalog;
    this.#services = services;
    this.#passesMiddleware = passesMiddleware;
    this.#log = log;
  }

  /** The URIs that the caller may subscribe to. Throws if they lack scopes, or if a `watch` throws. */
  async admit(frame: Frame, uris: Iterable<string>): Promise<string[]> {
    const caller = frame.call.exchange;
    const view = this.#catalog.viewFor(caller.auth);
    const admitted: string[] = [];
    for (const uri of uris) {
      const match = await find(view, checkUriLength(uri), caller);
      match?.entry.guard.requireScopes(caller.auth);
      if (match && !(await this.#passesMiddleware(match, uri, frame))) continue;
      if (await this.#allows(caller, uri, match)) admitted.push(uri);
    }
    return admitted;
  }

  /** The check at the time of a notice, since the catalog, a session's token and the app's own rules change. */
  readonly atNotice: AccessRule = (topic) => {
    const uri = uriOfTopic(topic);
    if (uri === undefined || this.#isOpenToAll(uri)) return undefined;
    return (caller) => {
      try {
        const found = find(this.#catalog.viewFor(caller.auth), uri, caller);
        const isAllowed = andThen(found, (match) => this.#allows(caller, uri, match));
        return isPromise(isAllowed)
          ? isAllowed.catch((error: unknown) => this.#deny(error, caller))
          : isAllowed;
      } catch (error) {
        return this.#deny(error, caller);
      }
    };
  };

  /** Spares a notice one lookup for each listener. */
  #isOpenToAll(uri: string): boolean {
    const { registered, sources } = this.#catalog.snapshot;
    if (registered.restrictsResources || sources.length > 0) return false;
    const match = registered.resource(uri, null) ?? registered.resource(normalUri(uri), null);
    return !match || match.entry.item.watch === true;
  }

  #allows(caller: Caller, uri: string, match: ResourceMatch | undefined): MaybePromise<boolean> {
    const { registered, sources } = this.#catalog.snapshot;
    // A URI that does not exist yet can be watched, unless that would show which are hidden, or are another caller's.
    if (!match) return !registered.hidesResources && sources.length === 0;

    const { item, guard, namespace } = match.entry;
    const { watch } = item;
    if (!guard.allows(caller.auth)) return false;
    if (watch === true) return true;
    if (watch === undefined) return !(caller.hasAuth || caller.auth) || this.#refuseTemplate(item.label);

    const answer = andThen(namespace.server.lifespan.starting, () => {
      const frame = watchFrame(caller, uri, this.#services(), this.#log);
      return watch(match.variables, frame.child({ owner: namespace, args: match.variables }).context);
    });
    if (!isPromise(answer)) return answer === true;
    const tooSlow = (): Error =>
      new Error(`${item.label}: watch took over ${WATCH_TIMEOUT_MS} ms. Make it quicker.`);
    return withDeadline(answer, WATCH_TIMEOUT_MS, tooSlow).then((given) => given === true);
  }

  /** Only its handler knows who may read one of a template's URIs, so the template has to say who may watch. */
  #refuseTemplate(label: string): false {
    warnOnce(
      this,
      this.#log,
      `${label} has no "watch" option, so no caller of a mount with auth can watch it. Add ` +
        'watch: (variables, ctx) => boolean, or watch: true if all who pass its scopes and visible may.',
    );
    return false;
  }

  #deny(error: unknown, { headers }: Caller): false {
    this.#log.error(
      { err: withoutToken(error, headers) },
      'A watch function, a visible function or a source failed, so a subscriber was not told of an update.',
    );
    return false;
  }
}

/** A subscriber hears of every spelling of its URI, so one that matches nothing is judged by the normal one. */
function find(view: CatalogView, uri: string, { auth }: Caller): MaybePromise<ResourceMatch | undefined> {
  return andThen(view.resource(uri, auth), (match) =>
    match || normalUri(uri) === uri ? match : view.resource(normalUri(uri), auth),
  );
}
