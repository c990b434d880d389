import type { Catalog } from '../catalog/catalog.js';
import { mayWatch } from '../catalog/watching.js';
import { uriOfTopic } from '../protocol/notice.js';
import type { Logger } from '../support/logger.js';
import { isPromise } from '../support/maybe-promise.js';
import type { AccessRule } from './hub.js';

/** Lets only those who may read a resource hear that it has changed. */
export function resourceAccess(catalog: Catalog, log: Logger): AccessRule {
  function deny(err: unknown): false {
    log.error({ err }, 'A visible function or a source threw, so a subscriber was not told of an update.');
    return false;
  }

  return (topic) => {
    const { registered, sources } = catalog.snapshot;
    const uri = registered.restrictsResources || sources.length > 0 ? uriOfTopic(topic) : undefined;
    if (uri === undefined) return undefined;
    return (auth) => {
      try {
        const isAllowed = mayWatch(catalog.viewFor(auth), uri, auth);
        return isPromise(isAllowed) ? isAllowed.catch(deny) : isAllowed;
      } catch (err) {
        return deny(err);
      }
    };
  };
}
