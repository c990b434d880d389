import type { Expression, Part, Variable } from './syntax.js';

/** A variable and its decoded value. */
export type Binding = readonly [variable: Variable, value: string | string[]];

/** Text as a list of characters, in which an escaped delimiter such as `%2F` is one entry. */
type Characters = readonly string[];

/** One stretch of the text: the literal `lead`, and then, unless the step is only a literal, a value. */
interface Step {
  readonly lead: Characters;
  readonly variable?: Variable;
  readonly isOptional: boolean;
  readonly minLength: number;
  readonly maxLength: number;
  /** The characters that the value cannot hold unescaped. */
  readonly stops: string;
  /** What stands between the items of an exploded value. */
  readonly separator: string;
}

const LITERAL = { isOptional: false, minLength: 0, maxLength: 0, stops: '', separator: '' };

/**
 * Matches literals and expressions that follow one another, in time linear in the text: a pass
 * from the end finds where each step can begin, so the pass from the start never has to go back.
 */
export class Sequence {
  readonly #steps: readonly Step[];

  constructor(parts: readonly Part[]) {
    this.#steps = parts.flatMap((part, index) =>
      typeof part === 'string'
        ? { ...LITERAL, lead: literalCharacters(part) }
        : toSteps(part, parts[index - 1]),
    );
  }

  /** Throws a `URIError` for malformed percent-encoding. */
  match(encoded: string): Binding[] | undefined {
    const text = toCharacters(encoded);
    const end = new Uint8Array(text.length + 1).fill(1, text.length);
    const viable: Uint8Array[] = [end];
    for (const step of this.#steps.toReversed()) {
      const starts = viableStarts(step, text, viable[0] ?? end);
      if (!starts.includes(1)) return undefined;
      viable.unshift(starts);
    }
    if (!viable[0]?.[0]) return undefined;

    const bindings: Binding[] = [];
    let position = 0;
    for (const [index, step] of this.#steps.entries()) {
      // A value is as long as it can be, unless that would swallow an optional one: {name}{.ext}.
      const shortest = this.#steps[index + 1]?.isOptional ?? false;
      const rest = viable[index + 1] ?? end;
      const span = findValue(step, text, position, rest, shortest);
      if (span) position = span.end;
      if (!step.variable) continue;
      const value = span && text.slice(span.start, span.end).join('');
      if (step.variable.explode) {
        const items = value?.split(step.separator) ?? [];
        if (isNamed(step) && items.some((item) => item.includes(';'))) return undefined;
        bindings.push([step.variable, items.map(decodeURIComponent)]);
      } else if (value !== undefined) {
        bindings.push([step.variable, decodeURIComponent(value)]);
      }
    }
    return bindings;
  }
}

function toSteps({ operator, variables }: Expression, previous: Part | undefined): Step[] {
  const isBare = operator === '' || operator === '+';
  const followsVariable = typeof previous === 'object';
  if (isBare && followsVariable && previous.variables.at(-1)?.maxLength === Infinity) {
    throw new SyntaxError(`nothing marks where "${variables[0]?.name}" begins. Put literal text before it.`);
  }
  const delimiter = isBare || operator === '#' ? ',' : operator;
  const outerStops = operator === '+' || operator === '#' ? '' : '/?#';
  const endsAtDelimiter = variables.length > 1 || operator === ';' || (operator === '.' && followsVariable);

  return variables.map((variable, index) => {
    const opener = index > 0 ? delimiter : isBare ? '' : operator;
    const label = operator === ';' ? `${variable.name}=` : '';
    return {
      variable,
      lead: toCharacters(opener + label),
      isOptional: !isBare,
      minLength: operator === ';' || operator === '#' ? 0 : 1,
      maxLength: variable.maxLength,
      stops: variable.explode
        ? outerStops.replace(delimiter, '')
        : outerStops + (endsAtDelimiter ? delimiter : ''),
      separator: delimiter + label,
    };
  });
}

/** Marks each position from which the step, and then the rest, can match up to the end of the text. */
function viableStarts(step: Step, text: Characters, rest: Uint8Array): Uint8Array {
  const starts = step.isOptional ? rest.slice() : new Uint8Array(rest.length);
  let nearestEnd = Infinity;
  let nearestStop = text.length;
  for (let start = text.length; start >= 0; start--) {
    if (start < text.length && isStop(step, text[start])) nearestStop = start;
    if (rest[start + step.minLength]) nearestEnd = start + step.minLength;
    const leadStart = start - step.lead.length;
    const hasValue = nearestEnd <= nearestStop && nearestEnd - start <= step.maxLength;
    if (hasValue && hasAt(text, leadStart, step.lead)) starts[leadStart] = 1;
    if (isNameOnly(step, text, start, rest)) starts[start] = 1;
  }
  return starts;
}

/** Where the step's value lies if the step begins at `position`; `undefined` if it is left out. */
function findValue(
  step: Step,
  text: Characters,
  position: number,
  rest: Uint8Array,
  shortest: boolean,
): { start: number; end: number } | undefined {
  const start = position + step.lead.length;
  if (!hasAt(text, position, step.lead)) {
    return isNameOnly(step, text, position, rest) ? { start: start - 1, end: start - 1 } : undefined;
  }
  let found: number | undefined;
  for (let end = start; end <= text.length && end - start <= step.maxLength; end++) {
    if (end - start >= step.minLength && rest[end]) found = end;
    if ((shortest && found !== undefined) || isStop(step, text[end])) break;
  }
  return found === undefined ? undefined : { start, end: found };
}

function isNamed(step: Step): boolean {
  return step.separator.endsWith('=');
}

/** `{;x}` writes an empty value as `;x`, without the equals sign. */
function isNameOnly(step: Step, text: Characters, position: number, rest: Uint8Array): boolean {
  return (
    isNamed(step) &&
    rest[position + step.lead.length - 1] === 1 &&
    hasAt(text, position, step.lead.slice(0, -1))
  );
}

function isStop(step: Step, character: string | undefined): boolean {
  return character !== undefined && step.stops.includes(character);
}

function hasAt(text: Characters, position: number, literal: Characters): boolean {
  return literal.every((character, index) => text[position + index] === character);
}

/** Decodes all but the delimiters and `%` itself, so that `é` equals `%C3%A9` while `%2F` is no slash. */
function toCharacters(encoded: string): Characters {
  const characters = decodeURI(encoded.replaceAll('%25', '%2525')).match(/%..|./gsu) ?? [];
  return characters.map((character) => (character.length === 3 ? character.toUpperCase() : character));
}

function literalCharacters(literal: string): Characters {
  try {
    return toCharacters(literal);
  } catch {
    throw new SyntaxError(
      `"${literal}" has malformed percent-encoding. Write a literal percent sign as %25.`,
    );
  }
}
