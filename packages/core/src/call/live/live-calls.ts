import type { Replicas } from '../../backend/replicas.js';
import type { Sealer } from '../../backend/sealer.js';
import { UsageError } from '../../protocol/errors.js';
import { randomId } from '../../support/digest.js';
import type { Logger } from '../../support/logger.js';
import { toMcpError } from '../failures.js';
import { failureEvent, type CallEvent, type Reader } from './events.js';
import { Relay, RemoteReader, type RelayMessage, type Send } from './relay.js';

// A call lives on the replica that began it. An exchange on any replica can join it: a retry that brings answers and
// waits for the reply, a legacy client's answer, or a GET that resumes a broken stream.

/** The part of a live call that exchanges join. */
export interface Joinable {
  /** Takes what the exchange brings, and sends its reader the events after a position. Throws an `McpError` to refuse. */
  join(reader: Reader, after: number, input: unknown): Promise<void> | void;
  /** Sends a reader that has joined what it has missed. */
  repeat?(reader: Reader, after: number): void;
  /** `isExpectedBack` means that the server ended the reader's response. */
  leave?(reader: Reader, isExpectedBack: boolean): void;
}

/** Where a client finds a live call. Whoever has the key may join, unless the call refuses. */
export interface Address {
  readonly key: string;
  /** The `tag` of the replica that holds it. */
  readonly replica: string;
}

/** An exchange that joins a live call. */
export interface Visitor extends Reader {
  /** The position of the last event that its client has. */
  readonly position: number;
  /** The call's replica no longer has it (`gone`), or does not answer (`unreachable`). */
  miss(reason: 'gone' | 'unreachable'): void;
}

export interface LiveCallParts {
  readonly replicas: Replicas;
  readonly sealer: Sealer;
  readonly log: Logger;
}

const STORED_EVENTS = 'events:v1';

/** Of all that an input holds, only the caller's claims come from the app. */
function encodeInput(input: unknown): string {
  try {
    return JSON.stringify(input);
  } catch (cause) {
    throw new UsageError(
      "An answer takes its caller's claims to the replica that asked, and they are not JSON. Give plain data.",
      { cause },
    );
  }
}

/** The live calls of this replica, and the way to those of the others. */
export class LiveCalls {
  /** Names this replica in what clients are given. */
  readonly tag: string = randomId().slice(0, 6);
  /** What can be joined here, by the key of its address. */
  readonly held = new Map<string, Joinable>();
  readonly #parts: LiveCallParts;
  /** By the id of each relay, its end on the visitor's replica and its end on the call's. */
  readonly #relays = new Map<string, Relay>();
  readonly #readers = new Map<string, RemoteReader>();
  readonly #send: Send;

  constructor(parts: LiveCallParts) {
    this.#parts = parts;
    this.#send = parts.replicas.topic('live-call', (message: RelayMessage) => this.#receive(message));
  }

  /** `input` is JSON for the call. Gives the function with which the visitor leaves. */
  join(address: Address, visitor: Visitor, input?: unknown): (isExpectedBack: boolean) => void {
    const joinable = this.held.get(address.key);
    if (joinable) {
      this.#admit(joinable, visitor, visitor.position, input);
      return (isExpectedBack) => joinable.leave?.(visitor, isExpectedBack);
    }
    if (address.replica === this.tag || this.#parts.replicas.isAlone) {
      visitor.miss(address.replica === this.tag ? 'gone' : 'unreachable');
      return () => {};
    }
    // The input has answers and claims, which the backend need not see.
    const sealed =
      input === undefined ? undefined : this.#parts.sealer.seal('live-call:input', encodeInput(input));
    const relay = new Relay(address, visitor, sealed, {
      send: this.#send,
      readStored: () => this.#readStored(address.key),
      onEnd: (id) => this.#relays.delete(id),
    });
    this.#relays.set(relay.id, relay);
    void relay.ask();
    return (isExpectedBack) => relay.leave(isExpectedBack);
  }

  /** Puts the events of a call that has ended where a visitor finds them after this replica has gone. Never rejects. */
  async handOver(key: string, events: readonly CallEvent[], ttlMs: number, owner: string): Promise<void> {
    const { replicas, log } = this.#parts;
    try {
      await replicas.write(`call-stream:${key}`, STORED_EVENTS, JSON.stringify(events), ttlMs, { owner });
    } catch (err) {
      log.warn({ err }, "Could not pass a call's reply to another replica.");
    }
  }

  async #readStored(key: string): Promise<CallEvent[] | undefined> {
    const json = await this.#parts.replicas.get(`call-stream:${key}`, STORED_EVENTS).catch(() => undefined);
    return json === undefined ? undefined : (JSON.parse(json) as CallEvent[]);
  }

  #admit(joinable: Joinable, reader: Reader, after: number, input: unknown): void {
    const refuse = (thrown: unknown): void =>
      reader.write([failureEvent(toMcpError(thrown, this.#parts.log))], true);
    try {
      joinable.join(reader, after, input)?.catch(refuse);
    } catch (error) {
      refuse(error);
    }
  }

  #receive(message: RelayMessage): void {
    const { relay } = message;
    if (message.type === 'events' || message.type === 'gone')
      return this.#relays.get(relay)?.receive(message);
    if (message.type === 'leave') return this.#readers.get(relay)?.leave(message.isExpectedBack);
    if (message.replica !== this.tag) return;

    const joinable = this.held.get(message.key);
    const known = this.#readers.get(relay);
    if (known) return known.renew(message.after);
    const input = message.input && this.#parts.sealer.open('live-call:input', message.input);
    // The relay asks again if this is lost.
    if (!joinable || (message.input && !input))
      return void this.#send({ type: 'gone', relay }).catch(() => {});
    const reader = new RemoteReader(relay, joinable, this.#send, () => this.#readers.delete(relay));
    this.#readers.set(relay, reader);
    if (message.type === 'renew') reader.renew(message.after);
    else this.#admit(joinable, reader, message.after, input && JSON.parse(input));
  }
}
