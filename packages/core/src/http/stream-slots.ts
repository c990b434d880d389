import type { Stream, Workload } from '../call/exchange.js';
import { holderKey, type Auth } from '../protocol/auth.js';

/** A stream that carries a call is not ended to make room, so this many more are let in instead. */
function headroomOf(maxStreams: number): number {
  return Math.max(Math.ceil(maxStreams / 8), 8);
}

/** Adds to a count, and gives the new one. */
function add<Key>(counts: Map<Key, number>, key: Key, change: 1 | -1): number {
  const count = (counts.get(key) ?? 0) + change;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
  return count;
}

/** Counts open streams, and shares `maxStreams` so that one caller cannot lock out the others. */
class StreamSlots {
  readonly #byCaller = new Map<string, number>();
  readonly #byMount = new Map<Workload, number>();
  #total = 0;
  /** No caller holds more than this, so most refusals need no search. */
  #most = 0;

  /** Gives whether the caller may open a stream, and if so counts it. */
  take(auth: Auth | null, mount: Workload, maxStreams: number): boolean {
    const key = holderKey(auth);
    if (this.#total >= maxStreams && !this.#makeRoom(this.#byCaller.get(key) ?? 0, maxStreams)) return false;
    this.#total++;
    this.#most = Math.max(this.#most, add(this.#byCaller, key, 1));
    add(this.#byMount, mount, 1);
    return true;
  }

  release(auth: Auth | null, mount: Workload): void {
    this.#total--;
    add(this.#byCaller, holderKey(auth), -1);
    add(this.#byMount, mount, -1);
  }

  /** Ends a subscription of the caller who holds most, unless the two would only swap places. */
  #makeRoom(ownCount: number, maxStreams: number): boolean {
    if (this.#most <= ownCount + 1 || maxStreams === 0) return false;
    const [key, count] = [...this.#byCaller].reduce((a, b) => (b[1] > a[1] ? b : a));
    this.#most = count;
    if (count <= ownCount + 1) return false;
    // A session's stream that is still opening has no place yet, so ending it may free none.
    const before = this.#total;
    this.#oldestOf(key)?.evict();
    return this.#total < before || this.#total < maxStreams + headroomOf(maxStreams);
  }

  #oldestOf(key: string): Stream | undefined {
    for (const { streams } of this.#byMount.keys()) {
      for (const stream of streams) if (holderKey(stream.auth) === key) return stream;
    }
    return undefined;
  }
}

/** One for the process, as `maxStreams` is. */
export const streamSlots: StreamSlots = new StreamSlots();
