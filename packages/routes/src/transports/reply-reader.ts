import type { Writable } from 'node:stream';
import type { BoundedBody } from './bounded-body.js';
import { sinkFor, type RouteReply, type RouteRequest } from './transport.js';

const END_OF_LINE = '\r\n';
const END_OF_HEAD = '\r\n\r\n';

/**
 * Reads the HTTP/1.1 reply that Node's server writes to a local socket. Node's client could read it too, but would
 * add a third to the cost of a call, and proxy agents and request mocks would take it for a request to the network.
 */
export class ReplyReader {
  /** Set once the body goes to the request's `pipeTo`. */
  sink: Writable | undefined;
  readonly #request: RouteRequest;
  readonly #headers = new Map<string, string>();
  #status = 0;
  #body: BoundedBody | undefined;
  #isChunked = false;
  #isComplete = false;
  /** The bytes that the body, or its current chunk, still lacks. `Infinity` if it ends with the connection. */
  #remaining = 0;
  /** The start of a head or of a chunk's size. */
  #unread: Buffer | undefined;

  constructor(request: RouteRequest) {
    this.#request = request;
  }

  get isTooLong(): boolean {
    return this.#body?.isTooLong ?? false;
  }

  /** Once the connection has closed: the reply, or `undefined` if it was broken off. */
  get reply(): RouteReply | undefined {
    const hasEnded = this.#isComplete || this.#remaining === Infinity || this.isTooLong;
    if (!this.#body || !hasEnded) return undefined;
    const { bytes, isWhole } = this.#body;
    return { status: this.#status, header: (name) => this.#headers.get(name), body: bytes, isWhole };
  }

  add(bytes: Buffer): void {
    let rest = this.#unread ? Buffer.concat([this.#unread, bytes]) : bytes;
    this.#unread = undefined;
    while (rest.length > 0 && !this.#isComplete && !this.#unread)
      rest = rest.subarray(this.#remaining > 0 ? this.#readData(rest) : this.#readText(rest));
  }

  /** Gives the number of bytes that it took. */
  #readData(bytes: Buffer): number {
    const length = Math.min(bytes.length, this.#remaining);
    if (this.sink) this.sink.write(bytes.subarray(0, length));
    else this.#body!.add(bytes.subarray(0, length));
    this.#remaining -= length;
    this.#isComplete = this.#remaining === 0 && !this.#isChunked;
    return length;
  }

  /** Gives the number of bytes that it took. */
  #readText(bytes: Buffer): number {
    const delimiter = this.#body ? END_OF_LINE : END_OF_HEAD;
    const end = bytes.indexOf(delimiter);
    if (end === -1) {
      this.#unread = bytes;
      return 0;
    }
    const text = bytes.toString('latin1', 0, end);
    if (!this.#body) this.#readHead(text);
    else if (text !== '') this.#readChunkSize(text);
    return end + delimiter.length;
  }

  #readChunkSize(line: string): void {
    this.#remaining = Number.parseInt(line, 16);
    this.#isComplete = this.#remaining === 0;
  }

  #readHead(head: string): void {
    const lines = head.split(END_OF_LINE);
    const status = (this.#status = Number.parseInt(lines.shift()!.slice('HTTP/1.1 '.length), 10));
    // An interim reply, such as early hints, comes before the real one.
    if (!(status >= 200)) return;
    const headers = this.#headers;
    for (const line of lines) {
      const colon = line.indexOf(':');
      const name = line.slice(0, colon).toLowerCase();
      const value = line.slice(colon + 1).trim();
      const earlier = headers.get(name);
      headers.set(name, earlier === undefined ? value : `${earlier}, ${value}`);
    }

    const { route, bodies } = this.#request;
    const hasBody = route.method !== 'HEAD' && status !== 204 && status !== 304;
    this.#body = bodies.open(headers.get('content-type'));
    this.sink = sinkFor(this.#request, status, (name) => headers.get(name));
    this.#isChunked = hasBody && /\bchunked$/i.test(headers.get('transfer-encoding') ?? '');
    if (this.#isChunked) return;
    this.#remaining = hasBody ? Number(headers.get('content-length') ?? Infinity) : 0;
    this.#isComplete = this.#remaining === 0;
  }
}
