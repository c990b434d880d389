/** Messages in the order of their arrival, which a test can wait on. */
export class Inbox {
  messages = [];
  isClosed = false;
  #taken = new Set();
  #wakers = new Set();

  push(message) {
    this.messages.push(message);
    this.#wake();
  }

  close() {
    this.isClosed = true;
    this.#wake();
  }

  /** The first message not taken before that has this method or passes this test. */
  async take(wanted = () => true) {
    const matches = typeof wanted === 'string' ? (message) => message.method === wanted : wanted;
    for (;;) {
      const found = this.messages.find((message) => !this.#taken.has(message) && matches(message));
      if (found) {
        this.#taken.add(found);
        return found;
      }
      if (this.isClosed)
        throw new Error(`The stream ended after: ${JSON.stringify(this.messages).slice(0, 2000)}`);
      await this.#change();
    }
  }

  async closed() {
    while (!this.isClosed) await this.#change();
  }

  #change() {
    return new Promise((resolve) => this.#wakers.add(resolve));
  }

  #wake() {
    for (const wake of this.#wakers) wake();
    this.#wakers.clear();
  }
}
