import { Socket } from 'node:net';
import { BoundedBody, type Reply, type RouteRequest } from './transport.js';

const END_OF_HEAD = '\r\n\r\n';

/**
 * The socket of an in-process request. It has the client's address and no connection, and reads the
 * reply that Node's own `ServerResponse` writes to it. Being a real `Socket`, it has every method that
 * middleware may call.
 */
export class LocalSocket extends Socket {
  override readonly remoteAddress: string;
  /** Frameworks read this to tell `https` from `http`. */
  readonly encrypted: boolean;
  readonly #byteLimit: RouteRequest['byteLimit'];
  #head = '';
  #body: BoundedBody | undefined;

  constructor(address: string, isSecure: boolean, byteLimit: RouteRequest['byteLimit']) {
    // Every write is taken at once, so nothing ever has to wait for a drain.
    super({ writableHighWaterMark: Number.MAX_SAFE_INTEGER } as object);
    this.remoteAddress = address;
    this.encrypted = isSecure;
    this.#byteLimit = byteLimit;
  }

  /** What has arrived, once the head has. */
  get reply(): Reply | undefined {
    if (!this.#body) return undefined;
    const { bytes, isWhole } = this.#body;
    return {
      status: Number(this.#head.slice(9, 12)),
      header: (name) => this.#header(name),
      body: bytes,
      isWhole,
    };
  }

  override _read(): void {}

  override _write(chunk: Buffer | string, encoding: BufferEncoding, done: () => void): void {
    this.#receive(typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk);
    done();
  }

  /** A route that ends the socket itself will write no more. */
  override _final(): void {
    this.destroy();
  }

  /** A corked socket would buffer all that a loop writes, before the limit could stop it. */
  override cork(): void {}

  /** A head is written in one piece. One with a status of 1xx, such as early hints, comes before the real one. */
  #receive(bytes: Buffer): void {
    if (this.#body) {
      this.#body.add(bytes);
      if (!this.#body.isWhole) this.destroy();
      return;
    }
    const end = bytes.indexOf(END_OF_HEAD);
    if (end === -1) return;
    this.#head = bytes.toString('latin1', 0, end + 2);
    if (this.#head[9] !== '1')
      this.#body = new BoundedBody(this.#byteLimit(this.#header('content-type') ?? ''));
    this.#receive(bytes.subarray(end + END_OF_HEAD.length));
  }

  #header(name: string): string | undefined {
    const start = this.#head.toLowerCase().indexOf(`\r\n${name}:`);
    if (start === -1) return undefined;
    return this.#head.slice(start + name.length + 3, this.#head.indexOf('\r\n', start + 2)).trim();
  }
}
