import { getHeapStatistics } from 'node:v8';
import { holderKey, type Auth } from '../protocol/auth.js';
import { unavailable, type McpError } from '../protocol/errors.js';
import { fitsFairly } from '../support/fair-share.js';

/** A budget follows the heap, because a large one holds what would end a process with a small one. */
const PART_OF_HEAP = 1 / 4;

/** Bounds the bytes that open requests of one kind hold, and keeps the last part for callers who hold little. */
export class HeapBudget {
  readonly capacity: number = Math.floor(getHeapStatistics().heap_size_limit * PART_OF_HEAP);
  readonly #holders: string;
  readonly #advice: string;
  readonly #byCaller = new Map<string, number>();
  #total = 0;

  /** A refusal names the `holders`, and ends with the `advice`. */
  constructor(holders: string, advice: string) {
    this.#holders = holders;
    this.#advice = advice;
  }

  /** Gives the reason why the caller may not hold this much more, if there is one. */
  refusalFor(auth: Auth | null, bytes: number): McpError | undefined {
    // Anonymous callers cannot be told apart, so each of their requests counts as that of a newcomer.
    const own = auth ? (this.#byCaller.get(holderKey(auth)) ?? 0) : 0;
    if (fitsFairly(bytes, { total: this.#total, own }, this.capacity)) return undefined;
    return unavailable(
      `The server's ${this.#holders} are at their limit of ${this.capacity} bytes, a quarter of its heap. ` +
        `${this.#advice}, or try again later.`,
    );
  }

  /** A negative number gives bytes back. */
  add(auth: Auth | null, bytes: number): void {
    const key = holderKey(auth);
    const held = (this.#byCaller.get(key) ?? 0) + bytes;
    if (held === 0) this.#byCaller.delete(key);
    else this.#byCaller.set(key, held);
    this.#total += bytes;
  }
}
