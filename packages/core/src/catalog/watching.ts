import type { Auth } from '../protocol/auth.js';
import { checkUriLength } from '../protocol/params.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import type { CatalogView } from './view.js';

/** A URI that does not exist yet can be watched, unless that would show which are hidden, or are another caller's. */
function mayWatchUnknown(view: CatalogView): boolean {
  return !view.registered.hidesResources && !view.hasSources;
}

/** Whether a subscription to this URI is accepted. Throws if the caller lacks scopes. */
export async function admitWatcher(view: CatalogView, uri: string, auth: Auth | null): Promise<boolean> {
  checkUriLength(uri);
  const match = await view.resource(uri, auth);
  match?.entry.guard.requireScopes(auth);
  return match !== undefined || mayWatchUnknown(view);
}

/** The same rule at the time of a notice, since the catalog and a session's token change. */
export function mayWatch(view: CatalogView, uri: string, auth: Auth | null): MaybePromise<boolean> {
  const found = view.resource(uri, auth);
  return andThen(found, (match) => match?.entry.guard.allows(auth) ?? mayWatchUnknown(view));
}
