import type { Workload } from '../context/exchange.js';
import type { Auth } from '../protocol/auth.js';

/** A stream that is ended to make room takes a moment to close, and one that carries a call is not ended. */
function headroomOf(maxStreams: number): number {
  return Math.max(Math.ceil(maxStreams / 8), 8);
}

/** A user counts once whatever their clients, of which anyone can register more. So do all anonymous callers. */
function keyOf(auth: Auth | null): string {
  if (!auth) return '';
  return auth.tenant === undefined ? auth.subject : `${auth.subject}\n${auth.tenant}`;
}

interface Holding {
  count: number;
  /** Where the newest was opened. */
  mount: Workload;
}

/** Counts open streams, and shares `maxStreams` so that one caller cannot lock out the others. */
class StreamSlots {
  readonly #byCaller = new Map<string, Holding>();
  #total = 0;
  /** No caller holds more than this, so most refusals need no search. */
  #most = 0;

  /** Gives whether the caller may open a stream, and if so counts it. */
  take(auth: Auth | null, mount: Workload, maxStreams: number): boolean {
    const key = keyOf(auth);
    const holding = this.#byCaller.get(key) ?? { count: 0, mount };
    if (this.#total >= maxStreams && !this.#makeRoom(holding.count, maxStreams)) return false;
    this.#total++;
    this.#most = Math.max(this.#most, ++holding.count);
    holding.mount = mount;
    this.#byCaller.set(key, holding);
    return true;
  }

  release(auth: Auth | null): void {
    const key = keyOf(auth);
    this.#total--;
    if (--this.#byCaller.get(key)!.count === 0) this.#byCaller.delete(key);
  }

  /** Ends the oldest subscription of the caller who holds most, unless the two would only swap places. */
  #makeRoom(ownCount: number, maxStreams: number): boolean {
    if (this.#most <= ownCount + 1 || maxStreams === 0) return false;
    if (this.#total >= maxStreams + headroomOf(maxStreams)) return false;
    const [key, { count, mount }] = [...this.#byCaller].reduce((a, b) => (b[1].count > a[1].count ? b : a));
    this.#most = count;
    if (count <= ownCount + 1) return false;
    for (const stream of mount.streams) {
      if (keyOf(stream.auth) !== key) continue;
      stream.end();
      break;
    }
    return true;
  }
}

/** One for the process, as `maxStreams` is. */
export const streamSlots: StreamSlots = new StreamSlots();
