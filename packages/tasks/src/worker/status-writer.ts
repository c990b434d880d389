import { setTimeout as delay } from 'node:timers/promises';
import { backOff } from '#core';

const PAUSE_MS = 100;

/** Writes a run's progress with a pause between writes. The newest is never dropped. */
export class StatusWriter {
  message: string | undefined;
  /** When the run began or last made progress. */
  activeAt: number;
  readonly #write: () => Promise<unknown>;
  #isBehind = false;
  #isWriting = false;
  #hasStopped = false;

  constructor(message: string | undefined, activeAt: number, write: () => Promise<unknown>) {
    this.message = message;
    this.activeAt = activeAt;
    this.#write = write;
  }

  /** A finished step is progress without a message. */
  report(message: string | undefined = this.message): void {
    this.message = message;
    this.activeAt = Date.now();
    this.#isBehind = true;
    if (!this.#isWriting) void this.#catchUp();
  }

  stop(): void {
    this.#hasStopped = true;
  }

  async #catchUp(): Promise<void> {
    this.#isWriting = true;
    for (let failures = 0; this.#isBehind && !this.#hasStopped;) {
      this.#isBehind = false;
      try {
        await this.#write();
        failures = 0;
        await delay(PAUSE_MS, undefined, { ref: false });
      } catch {
        // The backend logs an outage itself.
        this.#isBehind = true;
        await backOff(++failures);
      }
    }
    this.#isWriting = false;
  }
}
