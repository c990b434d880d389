const LARGE_BYTES = 256 * 1024;

/** Writing a result takes several copies of it on the heap, so a worker writes its large ones one at a time. */
export class ResultWrites {
  #last: Promise<unknown> = Promise.resolve();

  run(bytes: number, write: () => Promise<unknown>): Promise<unknown> {
    if (bytes < LARGE_BYTES) return write();
    const written = this.#last.then(write);
    this.#last = written.catch(() => {});
    return written;
  }
}
