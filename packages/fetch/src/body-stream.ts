import type { EventSink } from '#core';

/** With no high-water mark, `pull` means that the reader has taken everything and wants more. */
const BY_BYTES = { highWaterMark: 0, size: (chunk: Uint8Array): number => chunk.length };

/** The body of a response that is written bit by bit, with the back-pressure of a Node stream. */
export class BodyStream implements EventSink {
  readonly readable: ReadableStream<Uint8Array>;
  readonly #onClose: () => void;
  /** Unset once the stream is closed. */
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #onDrain: (() => void) | undefined;
  #isWanted = false;
  #hasEnded = false;

  constructor(onClose: () => void) {
    this.#onClose = onClose;
    this.readable = new ReadableStream<Uint8Array>(
      {
        start: (controller) => void (this.#controller = controller),
        pull: () => this.#pull(),
        cancel: () => void this.#finish(),
      },
      BY_BYTES,
    );
  }

  get writableLength(): number {
    return -(this.#controller?.desiredSize ?? 0);
  }

  write(chunk: string | Uint8Array): boolean {
    this.#isWanted = false;
    this.#controller?.enqueue(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
    return this.writableLength <= 0;
  }

  /** Takes each piece only when the reader is ready for it, and then ends. */
  writeAll(pieces: Iterator<Uint8Array, void>): void {
    this.once('drain', () => {
      const { done, value } = pieces.next();
      if (done) return this.end();
      this.writeAll(pieces);
      this.write(value);
    });
  }

  once(_event: 'drain', listener: () => void): void {
    this.#onDrain = listener;
  }

  /** The stream closes when its reader has taken the last chunk, so that a drain waits for that. */
  end(): void {
    this.#hasEnded = true;
    if (this.#isWanted) this.#finish()?.close();
  }

  /** Tells the server to cut the connection. */
  abort(): void {
    this.#finish()?.error(new Error('The MCP response was cut off, because its client had stopped reading.'));
  }

  /** For a client that has gone, where the server does not cancel the stream. */
  leave(): void {
    this.#finish()?.close();
  }

  #pull(): void {
    const onDrain = this.#onDrain;
    this.#onDrain = undefined;
    this.#isWanted = true;
    if (this.#hasEnded) this.end();
    else onDrain?.();
  }

  #finish(): ReadableStreamDefaultController<Uint8Array> | undefined {
    const controller = this.#controller;
    this.#controller = undefined;
    // The caller acts on the controller first, so that the server hears of the end before a drain does.
    if (controller) queueMicrotask(this.#onClose);
    return controller;
  }
}
