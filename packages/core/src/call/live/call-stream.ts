import { holderKey } from '../../protocol/auth.js';
import { budget, type Charge, type Evictable } from '../../protocol/budget.js';
import { sizeOf } from '../../support/size-of.js';
import { startTimer } from '../../support/timers.js';
import { bytesOfQuestion } from '../asking/questions.js';
import type { Call } from '../call.js';
import type { CallEvent, Reader } from './events.js';
import type { Joinable, LiveCalls } from './live-calls.js';

/** What a stream costs beside its events. */
const STREAM_BYTES = 1024;
const NO_READERS: readonly Reader[] = [];

/**
 * The events of a live call, up to a reply, for the exchanges that join it. It keeps what a client that comes back
 * needs, and pays for that and for the call. While nobody reads it, the budget may evict both.
 */
export abstract class CallStream implements Joinable, Evictable {
  readonly key: string;
  protected readonly live: LiveCalls;
  protected readonly owner: string;
  /** Unset once the stream has had its reply, or has been evicted. */
  protected call: Call | undefined;
  protected readers: readonly Reader[] = NO_READERS;
  #kept: readonly CallEvent[] = [];
  #position = 0;
  #charge: Charge;
  /** While the call's own exchange is open, that pays for it. */
  #callBytes = 0;
  #keepMs = 0;
  #isDelivered = false;
  #expiry: NodeJS.Timeout | undefined;

  constructor(live: LiveCalls, key: string, call: Call) {
    this.key = key;
    this.live = live;
    this.call = call;
    this.owner = holderKey(call.auth);
    this.#charge = budget.charge(this.owner, STREAM_BYTES);
    live.held.set(key, this);
  }

  abstract join(reader: Reader, after: number, input: unknown): Promise<void> | void;

  /** The last reader has left while the call goes on. */
  protected abstract deserted(isExpectedBack: boolean): void;

  protected get events(): readonly CallEvent[] {
    return this.#kept;
  }

  /** Sends a message to the first reader. With `isKept`, a later one gets it too. Says whether either does. */
  send(json: string, key: string | undefined, isKept = false): boolean {
    if (!this.call) return false;
    const event = { position: ++this.#position, json, key };
    if (isKept) {
      this.drop(key!);
      this.#kept = [...this.#kept, event];
      this.#account();
    }
    const [reader] = this.readers;
    reader?.write([event], false);
    return isKept || reader !== undefined;
  }

  drop(key: string): void {
    this.#kept = this.#kept.filter((event) => event.key !== key);
  }

  /** Sends the last event, if there is one, and keeps it for this long. */
  end(last: Omit<CallEvent, 'position'> | undefined, keepMs: number): void {
    if (!this.call) return;
    const { readers } = this;
    const events = last ? [{ position: ++this.#position, ...last }] : [];
    this.call = undefined;
    this.readers = NO_READERS;
    this.#callBytes = 0;
    this.#keepMs = keepMs;
    this.#kept = this.#kept.concat(events);
    for (const reader of readers) reader.write(events, true);
    if (readers.length > 0) return this.delivered();
    this.#account();
    this.expireIn(keepMs);
  }

  repeat(reader: Reader, after: number): void {
    // Another reader has taken this one's place.
    if (this.call && !this.readers.includes(reader)) return reader.write([], true);
    reader.write(
      this.#kept.filter(({ position }) => position > after),
      !this.call,
    );
    if (!this.call) this.delivered();
  }

  leave(reader: Reader, isExpectedBack: boolean): void {
    if (!this.readers.includes(reader)) return;
    this.readers = this.readers.filter((other) => other !== reader);
    if (this.readers.length > 0) return;
    this.payForCall();
    this.deserted(isExpectedBack);
  }

  evict(): void {
    const { call } = this;
    this.discard();
    call?.interrupt(
      'The call was interrupted, because the server needed its memory while it waited for its client.',
    );
  }

  /** The call's own exchange has ended, so the stream pays for the call from now on. */
  payForCall(): void {
    this.#callBytes = this.call?.bytes ?? 0;
    this.#account();
  }

  /** Sends a reader what it has missed, and all that follows. */
  protected attach(reader: Reader, after: number): void {
    if (this.call) {
      clearTimeout(this.#expiry);
      this.#expiry = undefined;
      this.readers = [...this.readers, reader];
      this.#charge.setEvictable(undefined);
    }
    this.repeat(reader, after);
  }

  /** A reply that was sent is kept only in case its connection broke unseen. */
  protected delivered(): void {
    if (this.#isDelivered) return;
    this.#isDelivered = true;
    this.#charge.release();
    this.#charge = budget.chargeSpare(this.owner, this.#bytes(), this);
    this.expireIn(this.#keepMs);
  }

  /** Ends the stream, and cancels its call, unless a reader comes within this time. */
  protected expireIn(delayMs: number): void {
    clearTimeout(this.#expiry);
    this.#expiry = startTimer(delayMs, () => {
      const { call } = this;
      this.discard();
      call?.cancel('The client left, and did not come back.');
    }).unref();
  }

  protected discard(): void {
    this.call = undefined;
    this.#kept = [];
    this.#isDelivered = true;
    clearTimeout(this.#expiry);
    this.#charge.release();
    this.live.held.delete(this.key);
  }

  #account(): void {
    this.#charge.resize(this.#bytes());
    if (this.readers.length === 0) this.#charge.setEvictable(this);
  }

  #bytes(): number {
    let bytes = STREAM_BYTES + this.#callBytes;
    for (const { json } of this.#kept) bytes += sizeOf(json);
    if (this.call?.isWaitingForClient)
      for (const question of this.call.asking.pause.questions.values()) bytes += bytesOfQuestion(question);
    return bytes;
  }
}
