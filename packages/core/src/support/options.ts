import { quote } from './json.js';

/** Gives a numeric option or its default, and throws if it is no whole number of at least `least`. */
export function wholeNumber<Default extends number | undefined>(
  name: string,
  value: number | undefined,
  byDefault: Default,
  least = 1,
): number | Default {
  if (value === undefined) return byDefault;
  if (Number.isSafeInteger(value) && value >= least) return value;
  const given = typeof value === 'number' ? String(value) : quote(value);
  throw new TypeError(`${name} is ${given}. Give a whole number of at least ${least}.`);
}

/** Throws for an unknown option, since a misspelt one would leave its default in force unnoticed. */
export function checkOptionNames(owner: string, options: object, known: readonly string[], hint = ''): void {
  const unknown = Object.keys(options).find((option) => !known.includes(option));
  if (unknown === undefined) return;
  throw new TypeError(
    `${owner}: there is no option "${unknown}". The options are: ${known.join(', ')}.${hint}`,
  );
}
