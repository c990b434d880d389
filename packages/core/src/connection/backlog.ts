import { piecesOf } from '../support/pieces.js';
import { sizeOf } from '../support/size-of.js';

/** How much may wait of the messages that can be dropped, such as log messages. */
const DROPPABLE_BYTES = 512 * 1024;
const ENTRY_BYTES = 72;

/** A merge key, a serial number for a message that may be dropped, or a symbol for one that may not. */
type Key = string | number | symbol;

/** A short message is text that is yet to be framed. A long one is ready to write, and off the heap. */
export type Message = string | Uint8Array;

/** The messages that wait for a client who is behind. */
export class Backlog {
  /** Called when the client has caught up or gone. */
  readonly waiters: (() => void)[] = [];
  readonly #messages = new Map<Key, Message>();
  /** A long message whose first pieces have left. */
  #begun: { readonly pieces: Iterator<Uint8Array, void>; readonly bytes: number } | undefined;
  #waitingBytes = 0;
  #droppableBytes = 0;
  #serial = 0;

  get bytes(): number {
    return this.#waitingBytes + (this.#begun?.bytes ?? 0);
  }

  get isFull(): boolean {
    return this.#droppableBytes > DROPPABLE_BYTES;
  }

  /** Replaces a waiting message of the same key. Only messages without a key count towards `isFull`. */
  add(message: Message, key: Key = this.#serial++): void {
    this.#delete(key);
    this.#messages.set(key, message);
    this.#count(key, message, 1);
  }

  /** Gives the next short message, or the next piece of a long one. */
  take(): Message | undefined {
    const piece = this.#begun?.pieces.next().value;
    if (piece) return piece;
    this.#begun = undefined;
    const [first] = this.#messages;
    if (!first) return undefined;
    const [key, message] = first;
    this.#delete(key);
    if (typeof message === 'string') return message;
    this.#begun = { pieces: piecesOf(message), bytes: sizeOf(message) };
    return this.take();
  }

  #delete(key: Key): void {
    const message = this.#messages.get(key);
    if (message !== undefined) this.#count(key, message, -1);
    this.#messages.delete(key);
  }

  #count(key: Key, message: Message, sign: 1 | -1): void {
    const bytes = sign * (ENTRY_BYTES + sizeOf(message));
    this.#waitingBytes += bytes;
    if (typeof key === 'number') this.#droppableBytes += bytes;
  }
}
