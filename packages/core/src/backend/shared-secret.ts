import { randomBytes } from 'node:crypto';
import { digest } from '../support/digest.js';
import type { Logger } from '../support/logger.js';
import type { Broadcast, Replicas } from './replicas.js';
import type { Sealer } from './sealer.js';

const KEY = 'secrets';
const SEALING_FIELD = 'current';

/**
 * The secret that replicas agree on when the app gives none: the first one stored wins.
 * If a new replica wins on an emptied store, the others add theirs, so that older tokens still open.
 */
export class SharedSecret {
  readonly #replicas: Replicas;
  readonly #sealer: Sealer;
  readonly #announce: Broadcast<null>;
  #secrets: string[] = [];

  constructor(replicas: Replicas, sealer: Sealer, log: Logger) {
    this.#replicas = replicas;
    this.#sealer = sealer;
    this.#announce = replicas.topic('secrets', () => {
      this.load().catch((err: unknown) => log.warn({ err }, 'Could not reload the shared secret.'));
    });
    replicas.onRecovered(() => this.load());
    replicas.addCanary(() => (this.#secrets.length > 0 ? [KEY, SEALING_FIELD] : undefined));
  }

  async load(): Promise<void> {
    const stored = await this.#replicas.read(KEY);
    const proposal = this.#secrets[0] ?? randomBytes(32).toString('base64url');
    const sealing = stored.get(SEALING_FIELD) ?? (await this.#replicas.claim(KEY, SEALING_FIELD, proposal));
    const shared = new Set([sealing, ...stored.values()]);
    const unshared = this.#secrets.filter((secret) => !shared.has(secret));

    this.#secrets = [...shared, ...unshared];
    this.#sealer.useSecrets(this.#secrets);
    for (const secret of unshared) await this.#replicas.write(KEY, digest(secret), secret);
    if (stored.size === 0 || unshared.length > 0) await this.#announce(null);
  }
}
