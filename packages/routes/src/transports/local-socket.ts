import type { AddressInfo } from 'node:net';
import { Duplex, type Writable } from 'node:stream';

/** A route that writes without a pause lets the event loop turn after this many bytes, as a full socket would. */
const BYTES_PER_TURN = 64 * 1024;

/** A body in the chunked transfer coding. */
async function* framed(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    if (chunk.length === 0) continue;
    yield Buffer.from(`${chunk.length.toString(16)}\r\n`);
    yield chunk;
    yield Buffer.from('\r\n');
  }
  yield Buffer.from('0\r\n\r\n');
}

/**
 * The server's end of a connection inside this process. Node's HTTP server takes any `Duplex`. This one also has the
 * client's address, and the members of `net.Socket` that middleware uses.
 */
export class LocalSocket extends Duplex {
  readonly remoteAddress: string;
  /** Frameworks read this to tell `https` from `http`. */
  readonly encrypted: boolean;
  bytesWritten = 0;
  readonly #receive: (bytes: Buffer) => Writable | undefined;
  #source: AsyncIterator<Uint8Array> | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #nextTurnAt = BYTES_PER_TURN;

  /**
   * `receive` gets a copy of what the server writes, since a route may reuse its buffer. If it gives the stream that
   * it has passed the bytes on to, the server waits whenever that is full.
   */
  constructor(address: string, isSecure: boolean, receive: (bytes: Buffer) => Writable | undefined) {
    super();
    this.remoteAddress = address;
    this.encrypted = isSecure;
    this.#receive = receive;
  }

  /** Gives the server a request's head, and then each chunk when it is ready for one. A throw is a hang-up. */
  sendChunked(head: Buffer, chunks: AsyncIterable<Uint8Array>): void {
    this.#source = framed(chunks);
    this.push(head);
  }

  override _read(): void {
    this.#source?.next().then(
      ({ done, value }) => {
        this.#idleTimer?.refresh();
        if (!done) this.push(value);
      },
      () => this.destroy(),
    );
  }

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    const bytes = Buffer.concat(writes.map(({ chunk }) => chunk));
    this.bytesWritten += bytes.length;
    this.#idleTimer?.refresh();
    const sink = this.#receive(bytes);
    if (sink?.writableNeedDrain) return void sink.once('drain', () => setImmediate(done));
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
