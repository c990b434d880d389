import { createHash } from 'node:crypto';

/** A repeatable sequence of choices. */
export class Random {
  readonly #seed: string;
  #count = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** A whole number from `least` up to and including `most`. */
  between(least: number, most: number): number {
    const bits = createHash('sha256').update(`${this.#seed} ${this.#count++}`).digest().readUInt32BE();
    return least + (bits % (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }
}
