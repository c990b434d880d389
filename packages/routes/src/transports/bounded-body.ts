import { budget, holderKey, type Auth, type Charge } from '#core';

/** Hanging up keeps a route from finishing, so that is done only to a reply that may have no end. */
const LONGEST_REPLY = 64 * 1024 * 1024;
/** Less than a socket buffers, and so not worth accounting for. */
const UNCHARGED_BYTES = 16 * 1024;
/** A body is held once as bytes and once as text. */
const COPIES = 2;

/** Makes the bodies of one call's replies, and pays for what they keep into the memory budget. */
export class ReplyBodies {
  /** Set once the budget has had no room. The bodies are then of no use. */
  isRefused = false;
  readonly #byteLimit: (type: string) => number;
  readonly #auth: Auth | null;
  #bytes = 0;
  #charge: Charge | undefined;

  /** `byteLimit` says how many bytes to keep of a reply of a media type. */
  constructor(byteLimit: (type: string) => number, auth: Auth | null) {
    this.#byteLimit = byteLimit;
    this.#auth = auth;
  }

  open(type = ''): BoundedBody {
    return new BoundedBody(this.#byteLimit(type), this);
  }

  /** Gives false if these bytes must not be kept. */
  pay(bytes: number): boolean {
    if (this.isRefused) return false;
    this.#bytes += bytes;
    if (this.#bytes <= UNCHARGED_BYTES) return true;
    this.#charge ??= budget.charge(holderKey(this.#auth), 0);
    try {
      this.#charge.grow(bytes * COPIES);
    } catch {
      this.isRefused = true;
    }
    return !this.isRefused;
  }

  release(): void {
    this.#charge?.release();
  }
}

/** Keeps the start of a body, and counts the rest. */
export class BoundedBody {
  readonly #chunks: Buffer[] = [];
  readonly #limit: number;
  readonly #bodies: ReplyBodies;
  #length = 0;
  #kept = 0;

  constructor(limit: number, bodies: ReplyBodies) {
    this.#limit = limit;
    this.#bodies = bodies;
  }

  get isWhole(): boolean {
    return this.#kept === this.#length;
  }

  /** Whether the transport should hang up. */
  get isTooLong(): boolean {
    return !this.isWhole && this.#length > LONGEST_REPLY;
  }

  get bytes(): Buffer {
    return this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks);
  }

  /** The chunk is kept without a copy, so it must not change afterwards. */
  add(chunk: Buffer): void {
    const count = Math.min(chunk.length, this.#limit - this.#kept);
    this.#length += chunk.length;
    if (count === 0 || !this.#bodies.pay(count)) return;
    // A view of a chunk's start would hold all of it.
    this.#chunks.push(count === chunk.length ? chunk : Buffer.from(chunk.subarray(0, count)));
    this.#kept += count;
  }
}
