import type { AuthHost, Logger, Replicas } from '#core';
import { AccessTokens } from './access-tokens.js';
import { Clients } from './clients.js';
import { Grants } from './grants.js';
import { Sealed } from './sealed.js';
import { StepUps } from './step-ups.js';

/** What all the mounts of one server share. */
export interface State {
  readonly sealed: Sealed;
  readonly grants: Grants;
  readonly accessTokens: AccessTokens;
  readonly clients: Clients;
  readonly stepUps: StepUps;
  readonly log: Logger;
}

const states = new WeakMap<Replicas, State>();

export function stateOf({ replicas, sealer, log, isInMemory }: AuthHost): State {
  if (!states.has(replicas)) {
    if (isInMemory) {
      log.warn(
        {},
        'appLogin keeps its grants in memory, so a restart signs everyone out, and other replicas do not ' +
          'know them. Give the server a Redis backend.',
      );
    }
    const sealed = new Sealed(sealer);
    const grants = new Grants(replicas, sealed, log);
    states.set(replicas, {
      sealed,
      grants,
      accessTokens: new AccessTokens(replicas, sealed, grants),
      clients: new Clients(replicas),
      stepUps: new StepUps(replicas, log),
      log,
    });
  }
  return states.get(replicas)!;
}
