import { setImmediate as nextTurn } from 'node:timers/promises';
import type { OpenCall, Stream, Workload } from '../call/exchange.js';
import type { Auth } from '../protocol/auth.js';
import { unavailable } from '../protocol/errors.js';
import { DEFAULT_MAX_VALUES } from '../protocol/limits.js';
import { InFlight } from '../support/in-flight.js';
import { wholeNumber } from '../support/options.js';
import { startTimer } from '../support/timers.js';
import type { Closable, Lifecycle } from './lifecycle.js';

/** The time that the last replies get to be sent, even if the drain has used up its own. */
const LEAST_FLUSH_MS = 500;

/** How long a drain waits for an answer that can reach only this process. Its listener is closing, so no new one comes. */
const LAST_ANSWER_MS = 500;
const SHUT_DOWN = 'The server shut down before the call finished. Check its effects, then call again.';

/** What a mount needs from its transport in order to drain. */
export interface Transport {
  readonly drainMs: number;
  /** Whether a client whose stream ends can open another elsewhere, so that streams should end first. */
  readonly clientsCanMove: boolean;
  readonly buffersReplies?: boolean;
  readonly maxCalls?: number;
  /** The option as the user gave it. */
  readonly maxValues: number | undefined;
  /** Runs once the server has started, and before the mount serves. */
  prepare?(): Promise<void> | undefined;
  /** Gets the last replies out, within about this time. */
  flush(withinMs: number): Promise<void>;
}

/** One place where a server is served: counts its calls and streams, and drains them. */
export class Mount implements Closable, Workload {
  readonly streams = new Set<Stream>();
  readonly handOvers = new Set<() => void>();
  /** Settles when the mount has drained, whoever closed it. */
  readonly closed: Promise<void>;
  readonly buffersReplies: boolean;
  readonly maxValues: number;
  readonly #lifecycle: Lifecycle;
  readonly #transport: Transport;
  readonly #calls = new InFlight<OpenCall>();
  /** Those of the calls for which no request is open. */
  readonly #setAside = new Set<OpenCall>();
  #starting: Promise<void> | undefined;
  #resolveClosed!: (drained: Promise<void>) => void;
  #isAttached = false;
  #hasStarted = false;
  #isDraining = false;

  constructor(lifecycle: Lifecycle, transport: Transport) {
    this.#lifecycle = lifecycle;
    this.#transport = transport;
    this.buffersReplies = transport.buffersReplies ?? false;
    this.maxValues = wholeNumber('maxValues', transport.maxValues, DEFAULT_MAX_VALUES);
    this.closed = new Promise((resolve) => (this.#resolveClosed = resolve));
  }

  get hasStarted(): boolean {
    return this.#hasStarted;
  }

  /** Calls in flight and open subscriptions. */
  get load(): number {
    return this.#calls.size - this.#setAside.size + this.streams.size;
  }

  get isDraining(): boolean {
    return this.#isDraining;
  }

  /** Starts the server if this is its first mount. May be called again after a failure. */
  start(): Promise<void> {
    return (this.#starting ??= this.#start().catch((error: unknown) => {
      this.#starting = undefined;
      throw error;
    }));
  }

  /** Once it has started and the app has loaded, since work that was queued earlier may run at once. */
  startWork(): void {
    if (!this.#isDraining) this.#lifecycle.startWork();
  }

  checkOpen(): void {
    if (this.#isDraining) throw unavailable('The server is shutting down. Send the request again.');
  }

  checkCapacity(): void {
    const { maxCalls = Infinity } = this.#transport;
    if (this.#calls.size - this.#setAside.size < maxCalls) return;
    throw unavailable(
      `The server is at its limit of ${maxCalls} calls in flight (maxCalls). Try again shortly.`,
    );
  }

  add(call: OpenCall): void {
    this.#calls.add(call);
    call.onEnd(() => {
      this.#setAside.delete(call);
      this.#calls.delete(call);
    });
  }

  setAside(call: OpenCall): void {
    this.#setAside.add(call);
  }

  /** Ends the calls that wait for an answer which can no longer come. */
  abandonQuestions(reason: string): void {
    for (const call of this.#calls) {
      if (call.isWaitingForClient) call.interrupt(reason);
    }
  }

  /** In a drain, a `drainMs` can shorten what is left of it. */
  close(drainMs?: number): Promise<void> {
    if (!this.#isDraining) this.#resolveClosed(this.#drain(drainMs ?? this.#transport.drainMs));
    else if (drainMs !== undefined) startTimer(drainMs, () => this.#abortCalls()).unref();
    return this.closed;
  }

  /** Ends the subscriptions of callers who have lost access. */
  terminateStreams(matches: (auth: Auth) => boolean): void {
    for (const stream of this.streams) {
      if (!stream.auth || !matches(stream.auth)) continue;
      if (stream.terminate) stream.terminate();
      else stream.end();
    }
  }

  #endStreams(): void {
    for (const stream of this.streams) stream.end();
  }

  async #start(): Promise<void> {
    if (!this.#isAttached) await this.#lifecycle.attach(this);
    this.#isAttached = true;
    await this.#transport.prepare?.();
    this.#hasStarted = true;
  }

  async #drain(drainMs: number): Promise<void> {
    const deadline = Date.now() + drainMs;
    this.#isDraining = true;
    this.#lifecycle.draining(drainMs);
    if (this.#transport.clientsCanMove) this.#endStreams();
    const sweep = setInterval(() => this.#endUnanswerable(), LAST_ANSWER_MS);
    await this.#calls.emptied(drainMs);
    clearInterval(sweep);
    this.#abortCalls();
    this.#endStreams();
    for (const handOver of this.handOvers) handOver();
    // Lets aborted handlers run their `finally` while the lifespan's resources are still there.
    await nextTurn();
    await this.#transport.flush(Math.max(deadline - Date.now(), LEAST_FLUSH_MS));
    await Promise.allSettled([this.#starting]);
    await this.#lifecycle.detach(this, this.#isAttached);
  }

  #endUnanswerable(): void {
    for (const call of this.#setAside)
      if (call.needsListener && call.isWaitingForClient) call.interrupt(SHUT_DOWN);
  }

  #abortCalls(): void {
    for (const call of this.#calls) call.interrupt(SHUT_DOWN);
  }
}
