import { fitsFairly, unavailable, type Usage } from '#core';

/** `undefined` where callers cannot be told apart. */
type Owner = string | undefined;

/** A task that has been admitted, and that the queue's count may not show yet. */
interface Arrival {
  readonly owner: Owner;
  readonly queued: Promise<unknown>;
}

/** Keeps the queue within `maxQueuedTasks`, and shares its places fairly. */
export class QueueLimit {
  readonly #max: number;
  readonly #count: (owner: Owner) => Promise<Usage>;
  readonly #arriving = new Set<Arrival>();

  constructor(max: number, count: (owner: Owner) => Promise<Usage>) {
    this.#max = max;
    this.#count = count;
  }

  /** Runs `enqueue` if the queue has a place for this owner, and otherwise rejects. */
  async admit<T>(owner: Owner, enqueue: () => Promise<T>): Promise<T> {
    for (;;) {
      const earlier = [...this.#arriving];
      const counted = await this.#count(owner);
      if (!fitsFairly(1, counted, this.#max)) throw this.#refusal(counted);
      const arrivals = [...new Set([...earlier, ...this.#arriving])];
      if (fitsFairly(1, withArrivals(counted, arrivals, owner), this.#max))
        return this.#track(owner, enqueue());
      // The count may already hold some of them, so nobody is refused until it is certain.
      await Promise.allSettled(arrivals.map(({ queued }) => queued));
    }
  }

  #track<T>(owner: Owner, enqueued: Promise<T>): Promise<T> {
    const queued = enqueued.finally(() => this.#arriving.delete(arrival));
    const arrival: Arrival = { owner, queued };
    this.#arriving.add(arrival);
    return queued;
  }

  #refusal({ total, own }: Usage): Error {
    return unavailable(
      total >= this.#max
        ? `${this.#max} tasks are waiting to run (maxQueuedTasks). Call again later.`
        : `${own} of this caller's tasks are waiting to run (maxQueuedTasks), and the last places of ` +
            `${this.#max} are kept for others. Call again when some have run.`,
    );
  }
}

function withArrivals({ total, own }: Usage, arrivals: Arrival[], owner: Owner): Usage {
  const owned = arrivals.filter((each) => each.owner === owner);
  return { total: total + arrivals.length, own: own === undefined ? undefined : own + owned.length };
}
