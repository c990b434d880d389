import { McpError, unavailable } from '../../protocol/errors.js';
import { randomId } from '../../support/digest.js';
import { failureEvent, type CallEvent, type Reader } from './events.js';
import type { Address, Joinable, Visitor } from './live-calls.js';

// A relay connects a visitor to a call on another replica. It asks over the bus, and asks again every few seconds,
// which shows each side that the other is alive and repairs lost messages.

const RENEWAL_MS = 2000;
/** How many requests may go unanswered: by a replica that has not been heard at all, and by one that has. */
const MISSES_AT_FIRST = 3;
const MISSES_LATER = 5;
/** Past this many characters, events without a key no longer wait for the bus. */
const BACKLOG_LENGTH = 256 * 1024;

/** A message of the topic `live-call`. `input` is sealed. */
export type RelayMessage = { readonly relay: string } & (
  | ({ type: 'join' | 'renew'; after: number; input?: string | undefined } & Address)
  | { type: 'leave'; isExpectedBack: boolean }
  | { type: 'events'; events: readonly CallEvent[]; isLast: boolean }
  | { type: 'gone' }
);

export type Send = (message: RelayMessage) => Promise<void>;

interface RelayParts {
  readonly send: Send;
  /** What the call's replica has left in the store, if it has drained. */
  readStored(): Promise<readonly CallEvent[] | undefined>;
  onEnd(id: string): void;
}

/** The backend logs an outage, and the next renewal makes up for a lost message. */
function ignore(): void {}

/** A relay's end on the visitor's replica. */
export class Relay {
  readonly id: string = randomId();
  readonly #address: Address;
  readonly #visitor: Visitor;
  readonly #input: string | undefined;
  readonly #parts: RelayParts;
  #renewal: NodeJS.Timeout | undefined;
  #misses = 0;
  #hasSent = false;
  #hasHeard = false;
  #hasEnded = false;

  constructor(address: Address, visitor: Visitor, input: string | undefined, parts: RelayParts) {
    this.#address = address;
    this.#visitor = visitor;
    this.#input = input;
    this.#parts = parts;
  }

  /** Asks for the call's events now, and again until the relay ends. Never rejects. */
  async ask(): Promise<void> {
    if (this.#misses >= (this.#hasHeard ? MISSES_LATER : MISSES_AT_FIRST)) {
      // If that replica is only frozen, it learns that nobody waits for the call.
      this.leave(false);
      return this.#visitor.miss('unreachable');
    }
    const mayBeStored = !this.#input && (!this.#hasHeard || this.#misses > 0);
    const request = { relay: this.id, ...this.#address, after: this.#visitor.position };
    this.#misses++;
    try {
      await this.#parts.send(
        this.#hasHeard ? { type: 'renew', ...request } : { type: 'join', ...request, input: this.#input },
      );
      this.#hasSent = true;
    } catch (error) {
      // Silence during an outage says nothing about the other replica.
      this.#misses = 0;
      // An answer that has not got through can be sent again, perhaps to the replica that holds its call.
      const refusal =
        error instanceof McpError ? error : unavailable('The backend is down. Try again.', error);
      if (this.#input && !this.#hasSent) this.#deliver([failureEvent(refusal)], true);
    }
    const stored = mayBeStored && !this.#hasEnded ? await this.#parts.readStored() : undefined;
    if (stored) this.#deliver(stored, true);
    if (!this.#hasEnded) this.#renewal = setTimeout(() => void this.ask(), RENEWAL_MS).unref();
  }

  receive(message: Extract<RelayMessage, { type: 'events' | 'gone' }>): void {
    if (message.type === 'events') return this.#deliver(message.events, message.isLast);
    this.#end();
    this.#visitor.miss('gone');
  }

  leave(isExpectedBack: boolean): void {
    if (this.#hasEnded) return;
    this.#end();
    this.#parts.send({ type: 'leave', relay: this.id, isExpectedBack }).catch(ignore);
  }

  #deliver(events: readonly CallEvent[], isLast: boolean): void {
    if (this.#hasEnded) return;
    this.#hasHeard = true;
    this.#misses = 0;
    if (isLast) this.#end();
    this.#visitor.write(events, isLast);
  }

  #end(): void {
    this.#hasEnded = true;
    clearTimeout(this.#renewal);
    this.#parts.onEnd(this.id);
  }
}

/** A relay's end on the call's replica. It has one message in flight at a time, and leaves when its lease ends. */
export class RemoteReader implements Reader {
  readonly #relay: string;
  readonly #joinable: Joinable;
  readonly #send: Send;
  readonly #onEnd: () => void;
  readonly #lease: NodeJS.Timeout;
  #backlog: Map<string | number, CallEvent> | undefined;
  #backlogLength = 0;
  #isSending = false;
  #isLast = false;

  constructor(relay: string, joinable: Joinable, send: Send, onEnd: () => void) {
    this.#relay = relay;
    this.#joinable = joinable;
    this.#send = send;
    this.#onEnd = onEnd;
    this.#lease = setTimeout(() => this.leave(false), RENEWAL_MS * MISSES_LATER).unref();
  }

  renew(after: number): void {
    this.#lease.refresh();
    this.#joinable.repeat?.(this, after);
  }

  leave(isExpectedBack: boolean): void {
    this.#end();
    this.#joinable.leave?.(this, isExpectedBack);
  }

  write(events: readonly CallEvent[], isLast: boolean): void {
    const backlog = (this.#backlog ??= new Map());
    for (const event of events) {
      if (event.key !== undefined) backlog.set(event.key, event);
      else if (this.#backlogLength < BACKLOG_LENGTH) {
        this.#backlogLength += event.json.length;
        backlog.set(event.position, event);
      }
    }
    if (isLast) this.#end();
    this.#isLast ||= isLast;
    if (!this.#isSending) void this.#sendBacklog();
  }

  async #sendBacklog(): Promise<void> {
    this.#isSending = true;
    while (this.#backlog) {
      const events = [...this.#backlog.values()].sort((a, b) => a.position - b.position);
      this.#backlog = undefined;
      this.#backlogLength = 0;
      await this.#send({ type: 'events', relay: this.#relay, events, isLast: this.#isLast }).catch(ignore);
    }
    this.#isSending = false;
  }

  #end(): void {
    clearTimeout(this.#lease);
    this.#onEnd();
  }
}
