import { piecesOf } from '../support/pieces.js';

/** For log messages, and again for notices. */
const BOUND_BYTES = 384 * 1024;
/** What an entry costs beside its text. */
const ENTRY_BYTES = 96;
/** With its notices past the bound, a client has stalled once it takes nothing for this long, or this many repeats. */
const STALL_MS = 5000;
const STALL_REPEATS = 8000;

/** A merge key, a serial number for a message that may be dropped, or a symbol for one that may not. */
type Key = string | number | symbol;

/** A short message is text that is yet to be framed. A long one is ready to write, and off the heap. */
export type Message = string | Uint8Array;

/** One character outside Latin-1 makes the engine store the whole text in two bytes a character. */
function bytesOf(message: Message): number {
  const isWide = typeof message === 'string' && /[^\0-\xff]/.test(message);
  return ENTRY_BYTES + (isWide ? message.length * 2 : message.length);
}

/** The messages that wait for a client who is behind. */
export class Backlog {
  /** What the long messages hold. A notice's text is shared by all its listeners, and is not counted. */
  longBytes = 0;
  /** Called when the client has caught up or gone. */
  readonly waiters: (() => void)[] = [];
  readonly #messages = new Map<Key, Message>();
  /** A long message whose first pieces have left. */
  #begun: { readonly pieces: Iterator<Uint8Array, void>; readonly length: number } | undefined;
  #droppableBytes = 0;
  #mergeableLength = 0;
  #serial = 0;
  #stall: { since: number | undefined; repeats: number } | undefined;

  get isFull(): boolean {
    return this.#droppableBytes > BOUND_BYTES;
  }

  get hasStalled(): boolean {
    const { since, repeats = 0 } = this.#stall ?? {};
    return since !== undefined && (repeats > STALL_REPEATS || performance.now() - since > STALL_MS);
  }

  addDroppable(message: Message): void {
    this.#add(this.#serial++, message);
  }

  addEssential(message: Message): void {
    this.#add(Symbol(), message);
  }

  /** Replaces a waiting message of the same key. There are few keys, so a burst of any size fits. */
  addMergeable(key: string, message: Message): void {
    const isRepeat = this.#delete(key);
    this.#add(key, message);
    if (this.#mergeableLength <= BOUND_BYTES) return;
    if (this.#stall) this.#stall.repeats += Number(isRepeat && this.#stall.since !== undefined);
    else this.#watchForStall();
  }

  dropMergeable(): void {
    for (const key of this.#messages.keys()) if (typeof key === 'string') this.#delete(key);
  }

  /** Gives the next short message, or the next piece of a long one. */
  take(): Message | undefined {
    this.#stall = undefined;
    if (this.#begun) {
      const { done, value } = this.#begun.pieces.next();
      if (!done) return value;
      this.longBytes -= this.#begun.length;
      this.#begun = undefined;
    }
    const [first] = this.#messages;
    if (!first) return undefined;
    const [key, message] = first;
    this.#delete(key);
    if (typeof message === 'string') return message;
    this.longBytes += message.length;
    this.#begun = { pieces: piecesOf(message), length: message.length };
    return this.take();
  }

  /** No client can read during the turn of the event loop that makes a burst, so the count begins after it. */
  #watchForStall(): void {
    const stall = (this.#stall = { since: undefined as number | undefined, repeats: 0 });
    setImmediate(() => (stall.since = performance.now()));
  }

  #add(key: Key, message: Message): void {
    this.#messages.set(key, message);
    this.#count(key, message, 1);
  }

  #delete(key: Key): boolean {
    const message = this.#messages.get(key);
    if (message !== undefined) this.#count(key, message, -1);
    return this.#messages.delete(key);
  }

  #count(key: Key, message: Message, sign: 1 | -1): void {
    if (typeof message !== 'string') this.longBytes += sign * message.length;
    if (typeof key === 'number') this.#droppableBytes += sign * bytesOf(message);
    // Reading a notice's text would give this listener a copy of its own.
    else if (typeof key === 'string') this.#mergeableLength += sign * (ENTRY_BYTES + message.length);
  }
}
