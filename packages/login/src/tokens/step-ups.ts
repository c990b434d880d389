import type { Logger, Replicas } from '#core';
import type { GrantName } from '../grants.js';
import { heldBy } from '../holding.js';
import { STEP_UP_TTL_MS } from '../limits.js';
import { keyOf } from '../user.js';

/** Field: `scopes`, as JSON. */
const stepUpKey = (grantId: string): string => `login:v1:step-up:${grantId}`;

/**
 * The official 1.x client answers a 403 by refreshing its token, which cannot add a scope, and asks its user
 * only if that fails. So the 403 is noted for a moment, where the replica that gets the refresh can find it.
 */
export class StepUps {
  readonly #replicas: Replicas;
  readonly #log: Logger;

  constructor(replicas: Replicas, log: Logger) {
    this.#replicas = replicas;
    this.#log = log;
  }

  /** The 403 does not wait for this, so that it is sent in an outage too. */
  note(grant: GrantName, scopes: readonly string[]): void {
    this.#replicas
      .write(stepUpKey(grant.id), 'scopes', JSON.stringify(scopes), STEP_UP_TTL_MS, heldBy(keyOf(grant)))
      .catch((err: unknown) => this.#log.debug({ err }, 'appLogin could not note a step-up.'));
  }

  /** The scopes that a call with this grant has just needed. It gives them only once. */
  async take(grantId: string): Promise<string[]> {
    const json = await this.#replicas.get(stepUpKey(grantId), 'scopes');
    if (json === undefined) return [];
    await this.#replicas.remove(stepUpKey(grantId));
    return JSON.parse(json) as string[];
  }
}
