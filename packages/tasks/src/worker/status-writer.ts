import { setTimeout as delay } from 'node:timers/promises';

const PAUSE_MS = 100;
const LONGEST_RETRY_MS = 2000;

/** The pause after this many writes in a row have failed. */
export function retryDelayMs(failures: number): number {
  return Math.min(PAUSE_MS * 2 ** failures, LONGEST_RETRY_MS);
}

/** Writes a run's progress messages with a pause between them. The newest is never dropped. */
export class StatusWriter {
  newest: string | undefined;
  readonly #write: (message: string) => Promise<void>;
  #isWriting = false;
  #hasStopped = false;

  constructor(write: (message: string) => Promise<void>) {
    this.#write = write;
  }

  show(message: string): void {
    this.newest = message;
    if (!this.#isWriting) void this.#catchUp();
  }

  stop(): void {
    this.#hasStopped = true;
  }

  async #catchUp(): Promise<void> {
    this.#isWriting = true;
    let failures = 0;
    for (let shown: string | undefined; shown !== this.newest && !this.#hasStopped;) {
      const message = this.newest!;
      try {
        await this.#write(message);
        [shown, failures] = [message, 0];
      } catch {
        // The store logs an outage itself.
        failures++;
      }
      await delay(retryDelayMs(failures), undefined, { ref: false });
    }
    this.#isWriting = false;
  }
}
