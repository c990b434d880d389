import type { Logger } from '../support/logger.js';
import { waitAtMost } from '../support/timers.js';
import { warnOnce } from '../support/warn-once.js';
import { Backlog, type Message } from './backlog.js';

/** The part of a writable stream that an outbox uses. Without an owner, it gets bytes only after it has been full. */
export interface Sink {
  readonly writableLength: number;
  write(chunk: string | Uint8Array, onWritten?: () => void): boolean;
  once(event: 'drain', listener: () => void): unknown;
}

/** Pays for what an outbox holds. An outbox that has one splits every long message, to see it being read. */
export interface OutboxOwner {
  /** `Outbox.bytes` has changed. `hasProgressed` says that the client has just taken something. */
  backlogChanged(hasProgressed: boolean): void;
}

/** A burst up to this size goes straight to the sink, so a client that keeps up sees every message. */
const SINK_LENGTH = 64 * 1024;
/** Longer than a notice for the longest URI. */
const LONG_MESSAGE = 16 * 1024;

/** JSON allows these raw, but some readers of event streams and of stdio take them for line ends. */
const LINE_SEPARATOR = /[\u0085\u2028\u2029]/;
const LINE_SEPARATORS = new RegExp(LINE_SEPARATOR, 'g');

function escapeSeparator(separator: string): string {
  return `\\u${separator.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Writes messages to one client, and holds a backlog while that client is behind. */
export class Outbox {
  readonly #terminator: string;
  readonly #log: Logger;
  readonly #owner: OutboxOwner | undefined;
  #sink: Sink | undefined;
  /** Set while the sink is full, or something waits for the sink to come. */
  #backlog: Backlog | undefined;

  constructor(terminator: string, log: Logger, owner?: OutboxOwner) {
    this.#log = log;
    this.#terminator = terminator;
    this.#owner = owner;
  }

  /** What waits in the backlog. */
  get bytes(): number {
    return this.#backlog?.bytes ?? 0;
  }

  /** Messages wait until this is called. */
  attach(sink: Sink): void {
    this.#sink = sink;
    this.#catchUp();
  }

  /**
   * Sends a message that a later one of the same key may replace while it waits. One without a key is
   * dropped when the backlog is full, which gives false.
   */
  offer(text: string, mergeKey?: string): boolean {
    if (this.#writeNow(text)) return true;
    const backlog = (this.#backlog ??= new Backlog());
    if (mergeKey === undefined && backlog.isFull) {
      warnOnce(this, this.#log, 'Dropping notifications for a client that is not reading them.');
      return false;
    }
    // A client whose stream is only just opening is not behind, and gets every message.
    const merges = mergeKey !== undefined && (this.#sink || backlog.isFull);
    backlog.add(this.#toKeep(text), merges ? mergeKey : undefined);
    this.#owner?.backlogChanged(false);
    return true;
  }

  /** Sends a message whatever the backlog, and takes no room from those that are offered. */
  push(text: string): void {
    if (this.#writeNow(text)) return;
    (this.#backlog ??= new Backlog()).add(this.#toKeep(text), Symbol());
    this.#owner?.backlogChanged(false);
  }

  /** Sends keep-alive text, unless the client is behind. */
  fill(text: string): void {
    if (!this.#backlog || !this.#sink) this.offer(text);
  }

  /** Calls back when the sink has been given everything, or the client has gone. */
  whenCaughtUp(listener: () => void): void {
    if (this.#sink && !this.#backlog) listener();
    else (this.#backlog ??= new Backlog()).waiters.push(listener);
  }

  /** The same as a promise, or `undefined` if there is no need to wait. */
  whenWritable(): Promise<void> | undefined {
    return this.#backlog && new Promise((resolve) => this.whenCaughtUp(resolve));
  }

  /** Lets go of the backlog, as for a client that has gone. */
  discard(): void {
    const waiters = this.#backlog?.waiters ?? [];
    this.#backlog = undefined;
    for (const waiter of waiters) waiter();
  }

  /** Resolves when the sink has passed everything on, or the time is up. */
  emptied(withinMs: number): Promise<void> {
    return waitAtMost(withinMs, (done) =>
      this.whenCaughtUp(() => (this.#sink?.writableLength ? this.#sink.write('', done) : done())),
    );
  }

  #frame(text: string): string {
    // A `replace` with a function costs twice as much as a test, even where nothing matches.
    const safe = LINE_SEPARATOR.test(text) ? text.replace(LINE_SEPARATORS, escapeSeparator) : text;
    return safe + this.#terminator;
  }

  #toKeep(text: string): Message {
    return text.length > LONG_MESSAGE ? Buffer.from(this.#frame(text)) : text;
  }

  /** Gives false, and writes nothing, if the message has to wait. */
  #writeNow(text: string): boolean {
    if (this.#backlog || !this.#sink) return false;
    if (this.#owner && text.length > SINK_LENGTH) {
      (this.#backlog = new Backlog()).add(this.#toKeep(text), Symbol());
      this.#catchUp();
    } else if (!this.#write(text)) {
      this.#backlog = new Backlog();
    }
    return true;
  }

  /** Gives whether the sink takes more. If not, the backlog follows when it has drained. */
  #write(message: Message): boolean {
    const sink = this.#sink!;
    const hasRoom = sink.write(typeof message === 'string' ? this.#frame(message) : message);
    if (hasRoom || sink.writableLength < SINK_LENGTH) return true;
    sink.once('drain', () => this.#catchUp());
    return false;
  }

  /** Hands over only as much as the sink should hold, so that the rest can still be merged. */
  #catchUp(): void {
    const backlog = this.#backlog;
    if (!backlog) return;
    let message = backlog.take();
    while (message !== undefined && this.#write(message)) message = backlog.take();
    this.#owner?.backlogChanged(true);
    if (message === undefined) this.discard();
  }
}
