/** How much of something that callers share is in use, in bytes or as a count. */
export interface Usage {
  readonly total: number;
  /** What the caller who asks for more holds. `undefined` where callers cannot be told apart. */
  readonly own: number | undefined;
}

export const RESERVED_PART: number = 1 / 8;

/**
 * Whether a caller may have `amount` more. The last `reservedPart` of the capacity is for those who hold little.
 * What counts as little shrinks with what is free, so that several large holders together cannot take it all.
 */
export function fitsFairly(
  amount: number,
  { total, own }: Usage,
  capacity: number,
  reservedPart: number = RESERVED_PART,
): boolean {
  const free = capacity - total;
  if (own === undefined) return amount <= free;
  if (free - amount >= capacity * reservedPart) return true;
  return own <= Math.min(Math.ceil(free / 8), capacity / 4) && amount <= Math.ceil(free / 2);
}
