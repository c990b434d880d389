interface Pending<Item, Result> {
  readonly items: Item[];
  readonly result: Promise<Result>;
}

/**
 * Sends one query at a time. Items that arrive meanwhile go together in the next, in their order, so a burst
 * takes one connection and few commits. Each item gets the result of a query that began after it arrived.
 */
export function batched<Item, Result>(
  send: (items: Item[]) => Promise<Result>,
): (item: Item) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Pending<Item, Result> | undefined;

  function schedule(): Pending<Item, Result> {
    const items: Item[] = [];
    const result = last.then(() => {
      next = undefined;
      return send(items);
    });
    last = result.catch(() => {});
    return { items, result };
  }

  return (item) => {
    next ??= schedule();
    next.items.push(item);
    return next.result;
  };
}
