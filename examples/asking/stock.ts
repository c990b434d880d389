export interface Book {
  title: string;
  price: number;
}

/** Stands for the shop's database. */
export class Stock {
  readonly #prices = new Map([
    ['Dune', 12],
    ['Emma', 8],
  ]);
  #holds = 0;

  async find(title: string): Promise<Book | undefined> {
    const price = this.#prices.get(title);
    return price === undefined ? undefined : { title, price };
  }

  /** Puts a copy aside, and gives its ticket. */
  async hold({ title }: Book): Promise<string> {
    return `${title}-${++this.#holds}`;
  }
}
