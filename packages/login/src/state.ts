import { LRUCache } from 'lru-cache';
import { IssuerKeys } from '#auth';
import type { AuthHost, Replicas } from '#core';
import { AccessTokens } from './tokens/access-tokens.js';
import { Documents } from './clients/documents.js';
import { Grants } from './grants.js';
import type { Settings } from './settings.js';
import { Sealed } from './sealed.js';

/** What all the mounts of one server share. */
interface State {
  readonly sealed: Sealed;
  readonly grants: Grants;
  readonly accessTokens: AccessTokens;
  /** The keys of enterprise issuers, by their URL. */
  readonly issuerKeys: LRUCache<string, IssuerKeys>;
  readonly documents: Documents;
}

/** All that one mount's endpoints work with. */
export interface Login extends State, Pick<AuthHost, 'replicas' | 'serverName' | 'mountName' | 'log'> {
  readonly settings: Settings;
}

const states = new WeakMap<Replicas, State>();

export function loginFor(
  { replicas, sealer, serverName, mountName, log }: AuthHost,
  settings: Settings,
): Login {
  if (!states.has(replicas)) {
    const sealed = new Sealed(sealer);
    const grants = new Grants(replicas, sealed, log);
    states.set(replicas, {
      sealed,
      grants,
      accessTokens: new AccessTokens(replicas, sealed, grants),
      issuerKeys: new LRUCache({ max: 1000, memoMethod: (url) => new IssuerKeys(new URL(url)) }),
      documents: new Documents(log),
    });
  }
  return { ...states.get(replicas)!, replicas, serverName, mountName, log, settings };
}
