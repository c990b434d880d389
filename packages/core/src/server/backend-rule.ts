/** Keeps a deployed server from holding in memory, unasked, what a deploy would lose and a replica would not see. */
export class BackendRule {
  /** Set once a mount takes requests for a host that is not loopback. */
  isPublic = false;
  readonly #hasBackend: boolean;

  constructor(hasBackend: boolean) {
    this.#hasBackend = hasBackend;
  }

  /** Throws if the server is public and was given no backend. `feature` begins the message, as in "appLogin". */
  check(feature: string | undefined): void {
    if (feature === undefined || this.#hasBackend || !this.isPublic) return;
    throw new TypeError(
      `${feature} needs a backend on a server whose publicUrl or allowedHosts is not loopback. Give the server ` +
        'backend: postgresBackend({ url }) or redisBackend({ url }), or memoryBackend() if it is one process ' +
        'that may lose all that it stores at each restart.',
    );
  }
}
