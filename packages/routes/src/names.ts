import { digest } from '#core';

const LONGEST = 64;
const SUFFIX_LENGTH = 6;

/** What a name is made from. */
export interface Named {
  readonly id?: string | undefined;
  readonly method: string;
  readonly path: string;
}

function reduce(text: string): string {
  const unaccented = text.normalize('NFKD').replace(/\p{M}/gu, '');
  return unaccented.replace(/^[^\w-]+|[^\w-]+$/g, '').replace(/[^\w-]+/g, '_');
}

/**
 * Gives each operation a name that model providers accept. One that is too long or not unique ends in a
 * fingerprint of its method and path, so that no name depends on the order of the operations.
 */
export function toolNames(operations: readonly Named[]): string[] {
  const wanted = operations.map(
    ({ id = '', method, path }) => reduce(id) || reduce(`${method.toLowerCase()} ${path}`),
  );
  const rivals = new Map<string, Named[]>();
  wanted.forEach((name, index) => rivals.set(name, [...(rivals.get(name) ?? []), operations[index]!]));

  return operations.map((operation, index) => {
    const name = wanted[index]!;
    const all = rivals.get(name)!;
    const isOnlyOwner = operation.id === name && all.filter(({ id }) => id === name).length === 1;
    if (name.length <= LONGEST && (all.length === 1 || isOnlyOwner)) return name;
    const suffix = digest([operation.method, operation.path]).slice(0, SUFFIX_LENGTH);
    return `${name.slice(0, LONGEST - SUFFIX_LENGTH - 1)}_${suffix}`;
  });
}
