import type { Extensions } from '../extensions/extensions.js';
import { DEFAULT_DRAIN_MS } from '../protocol/limits.js';
import { SharedResource } from '../support/shared-resource.js';

/** A mount, as the server that it belongs to sees it. */
export interface Closable {
  readonly isDraining: boolean;
  close(drainMs?: number): Promise<void>;
}

export interface LifecycleParts {
  readonly backend: { connect(): Promise<void>; disconnect(): Promise<void> };
  /** Throws for a mistake that shows only once the server has its tools and mounts. */
  checkSetUp(): void;
  /** Reads what the replicas share, once the backend is connected. */
  loadSharedState(): Promise<unknown>;
  readonly extensions: Extensions;
  readonly lifespan: { acquire(): Promise<unknown>; release(): Promise<void> };
}

/** Runs a server from its first mount, or `start()`, to the drain of its last. */
export class Lifecycle {
  readonly #parts: LifecycleParts;
  readonly #running = new SharedResource(
    () => this.#open(),
    () => this.#shut(),
  );
  readonly #mounts = new Set<Closable>();
  /** Set while `start()` keeps the server running, with or without a mount. */
  #started: Promise<unknown> | undefined;

  constructor(parts: LifecycleParts) {
    this.#parts = parts;
  }

  async attach(mount: Closable): Promise<void> {
    this.#mounts.add(mount);
    await this.#running.acquire();
  }

  /** Lets the extensions begin their own work, such as queued tasks. */
  startWork(): void {
    this.#parts.extensions.start();
  }

  /** A mount has begun to drain. With the last one, the extensions do too. */
  draining(drainMs: number): void {
    if ([...this.#mounts].every((mount) => mount.isDraining)) void this.#parts.extensions.drain(drainMs);
  }

  /** `wasRunning` is false for a mount whose `attach` failed. */
  async detach(mount: Closable, wasRunning: boolean): Promise<void> {
    this.#mounts.delete(mount);
    if (this.#mounts.size === 0) await this.#undoStart();
    if (wasRunning) await this.#running.release();
  }

  async start(): Promise<void> {
    this.#started ??= this.#running.acquire().catch((error: unknown) => {
      this.#started = undefined;
      throw error;
    });
    const started = this.#started;
    await started;
    if (this.#started === started) this.startWork();
  }

  async close(drainMs: number | undefined): Promise<void> {
    const mounts = [...this.#mounts].map((mount) => mount.close(drainMs));
    await Promise.all([...mounts, this.#parts.extensions.drain(drainMs ?? DEFAULT_DRAIN_MS)]);
    await this.#undoStart();
    // An earlier close, of the server or of its last mount, may still be cleaning up.
    await this.#running.closed;
  }

  async #undoStart(): Promise<void> {
    const started = this.#started;
    this.#started = undefined;
    await started?.then(
      () => this.#running.release(),
      () => {},
    );
  }

  async #open(): Promise<void> {
    const { backend, extensions, lifespan } = this.#parts;
    this.#parts.checkSetUp();
    await backend.connect();
    try {
      await this.#parts.loadSharedState();
      await extensions.connect();
      await lifespan.acquire();
    } catch (error) {
      await this.#disconnect();
      throw error;
    }
  }

  async #shut(): Promise<void> {
    await this.#parts.extensions.drain(DEFAULT_DRAIN_MS);
    await this.#parts.lifespan.release().finally(() => this.#disconnect());
  }

  async #disconnect(): Promise<void> {
    await Promise.all([this.#parts.extensions.disconnect(), this.#parts.backend.disconnect()]);
  }
}
