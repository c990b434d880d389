import type { AuthHost, Replicas } from '#core';
import { AccessTokens } from './tokens/access-tokens.js';
import { Clients } from './clients/clients.js';
import { Documents } from './clients/documents.js';
import { Grants } from './grants.js';
import type { Settings } from './options.js';
import { Sealed } from './sealed.js';
import { StepUps } from './tokens/step-ups.js';

/** What all the mounts of one server share. */
export interface State {
  readonly replicas: Replicas;
  readonly sealed: Sealed;
  readonly grants: Grants;
  readonly accessTokens: AccessTokens;
  readonly clients: Clients;
  readonly stepUps: StepUps;
  readonly documents: Documents;
}

/** All that one mount's endpoints work with. */
export interface Login extends State, Pick<AuthHost, 'serverName' | 'mountName' | 'log'> {
  readonly settings: Settings;
}

const states = new WeakMap<Replicas, State>();

export function stateOf({ replicas, sealer, log }: AuthHost): State {
  if (!states.has(replicas)) {
    const sealed = new Sealed(sealer);
    const grants = new Grants(replicas, sealed, log);
    states.set(replicas, {
      replicas,
      sealed,
      grants,
      accessTokens: new AccessTokens(replicas, sealed, grants),
      clients: new Clients(replicas),
      stepUps: new StepUps(replicas, log),
      documents: new Documents(log),
    });
  }
  return states.get(replicas)!;
}
