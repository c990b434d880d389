import { InFlight } from '../support/in-flight.js';
import { visitPaced } from '../support/paced.js';
import { startTimer } from '../support/timers.js';

/** A response that gets a heartbeat when it has been idle. */
export interface OpenResponse {
  /** Ticks since something was last written. */
  quietTicks: number;
  beat(): void;
}

/** With four ticks to a beat, a silence lasts between three quarters of `heartbeatMs` and all of it. */
const TICKS_PER_BEAT = 4;

/** A mount's open responses, and the one timer that sends their heartbeats. */
export class Heartbeat<Member extends OpenResponse> extends InFlight<Member> {
  readonly #tickMs: number;
  #isTicking = false;

  constructor(heartbeatMs: number) {
    super();
    this.#tickMs = heartbeatMs / TICKS_PER_BEAT;
  }

  override add(member: Member): this {
    if (!this.#isTicking) this.#schedule();
    return super.add(member);
  }

  #schedule(): void {
    this.#isTicking = true;
    startTimer(this.#tickMs, () => void this.#tick()).unref();
  }

  async #tick(): Promise<void> {
    await visitPaced(this, (member) => {
      if (++member.quietTicks >= TICKS_PER_BEAT) member.beat();
    });
    this.#isTicking = false;
    if (this.size > 0) this.#schedule();
  }
}
