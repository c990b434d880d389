import { setTimeout as delay } from 'node:timers/promises';

const PAUSE_MS = 100;
const LONGEST_RETRY_MS = 2000;

/** The pause after this many writes in a row have failed. */
export function retryDelayMs(failures: number): number {
  return Math.min(PAUSE_MS * 2 ** failures, LONGEST_RETRY_MS);
}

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
      } catch {
        // The backend logs an outage itself.
        this.#isBehind = true;
        failures++;
      }
      await delay(retryDelayMs(failures), undefined, { ref: false });
    }
    this.#isWriting = false;
  }
}
