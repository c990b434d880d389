/** A function that is built by `make` when it is first called. */
export function onFirstUse<Args extends unknown[], Value>(
  make: () => (...args: Args) => Value,
): (...args: Args) => Value {
  let made: ((...args: Args) => Value) | undefined;
  return (...args) => (made ??= make())(...args);
}
