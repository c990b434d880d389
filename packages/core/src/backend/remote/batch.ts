/** Bounds the time of a query, and the locks that it holds. */
const MAX_ITEMS = 50;

interface Batch<Item, Result> {
  readonly items: Item[];
  readonly results: Promise<Result[]>;
}

/**
 * Sends one query at a time. Items that arrive meanwhile go together in the next, in their order, so a burst
 * takes one connection and few commits. `send` gives a result for each item, or none at all.
 */
export function batched<Item, Result = void>(
  send: (items: Item[]) => Promise<Result[]>,
): (item: Item) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  let open: Batch<Item, Result> | undefined;

  function schedule(): Batch<Item, Result> {
    const items: Item[] = [];
    const results = last.then(() => {
      if (open?.items === items) open = undefined;
      return send(items);
    });
    last = results.catch(() => {});
    return { items, results };
  }

  return async (item) => {
    if (!open || open.items.length === MAX_ITEMS) open = schedule();
    const place = open.items.push(item) - 1;
    return (await open.results)[place]!;
  };
}
