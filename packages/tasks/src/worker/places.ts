/** The `taskConcurrency` places of a worker, which go to new runs and to answered ones in the order of their coming. */
export class Places {
  readonly #size: number;
  readonly #holders = new Set<object>();
  readonly #waiting = new Map<object, () => void>();

  constructor(size: number) {
    this.#size = size;
  }

  get isFull(): boolean {
    return this.#holders.size >= this.#size;
  }

  async take(holder: object): Promise<void> {
    if (this.#holders.has(holder)) return;
    if (this.isFull) await new Promise<void>((resolve) => this.#waiting.set(holder, resolve));
    else this.#holders.add(holder);
  }

  /** Gives up a place, or the wait for one, which then never ends. */
  leave(holder: object): void {
    this.#waiting.delete(holder);
    const [first] = this.#waiting;
    if (!this.#holders.delete(holder) || !first) return;
    const [next, admit] = first;
    this.#waiting.delete(next);
    this.#holders.add(next);
    admit();
  }
}
