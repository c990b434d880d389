import type { AddressInfo } from 'node:net';
import { Duplex } from 'node:stream';

/** A route that writes without a pause lets the event loop turn after this many bytes, as a full socket would. */
const BYTES_PER_TURN = 64 * 1024;

/**
 * The server's end of a connection inside this process. Node's HTTP server takes any `Duplex`. This one also has the
 * client's address, and the members of `net.Socket` that middleware uses.
 */
export class LocalSocket extends Duplex {
  readonly remoteAddress: string;
  /** Frameworks read this to tell `https` from `http`. */
  readonly encrypted: boolean;
  bytesWritten = 0;
  readonly #receive: (bytes: Buffer) => void;
  #idleTimer: NodeJS.Timeout | undefined;
  #nextTurnAt = BYTES_PER_TURN;

  /** `receive` gets a copy of what the server writes, since a route may reuse its buffer. */
  constructor(address: string, isSecure: boolean, receive: (bytes: Buffer) => void) {
    super();
    this.remoteAddress = address;
    this.encrypted = isSecure;
    this.#receive = receive;
  }

  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    const bytes = Buffer.concat(writes.map(({ chunk }) => chunk));
    this.bytesWritten += bytes.length;
    this.#idleTimer?.refresh();
    this.#receive(bytes);
    if (this.bytesWritten < this.#nextTurnAt) return done();
    this.#nextTurnAt = this.bytesWritten + BYTES_PER_TURN;
    setImmediate(done);
  }

  /** The client hangs up once the server has. */
  override _final(): void {
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#idleTimer);
    done(error);
  }

  setTimeout(ms: number, listener?: () => void): this {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = ms > 0 && !this.destroyed ? setTimeout(() => this.emit('timeout'), ms) : undefined;
    return listener ? this.once('timeout', listener) : this;
  }

  address(): Partial<AddressInfo> {
    return {};
  }

  destroySoon(): void {
    this.end();
  }

  resetAndDestroy(): this {
    return this.destroy();
  }

  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}
