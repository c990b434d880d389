import { Sequence, type Binding } from './sequence.js';
import { hasOperator, type Part, type Variable } from './syntax.js';

/**
 * Matches the query of a template that has `{?…}` or `{&…}`: parameters come in any order, and
 * unknown ones are ignored, unless they are the pairs of a map such as `{?filter*}`.
 */
export class Query {
  readonly #optional: Variable[] = [];
  /** The parameters that the template spells out, such as `v=2` or `id={id}`. */
  readonly #required: Sequence[];
  /** `{&name}` leaves the URI without a `?` when nothing before it wrote one. */
  readonly #continuations: string[] = [];

  constructor(parts: readonly Part[]) {
    const parameters: Part[][] = [];
    let open: Part[] | undefined;
    for (const part of parts) {
      if (hasOperator(part, '?', '&')) {
        this.#optional.push(...part.variables);
        if (part.operator === '&') this.#continuations.push(...part.variables.map(({ name }) => `&${name}=`));
        open = undefined;
        continue;
      }
      const [continued, ...begun] = typeof part === 'string' ? part.split(/^\?|&/) : [part];
      if (continued && !open) {
        throw new SyntaxError(
          'only "&" or a fragment can follow a query expression. Move the query to the end.',
        );
      }
      if (continued) open?.push(continued);
      for (const text of begun) parameters.push((open = text ? [text] : []));
    }
    this.#required = parameters
      .filter(({ length }) => length > 0)
      .map((parameter) => new Sequence(parameter));
  }

  /** The index of the character that opens the query in a URI without a fragment, or else its length. */
  startIn(uri: string): number {
    const mark = uri.indexOf('?');
    if (mark !== -1) return mark;
    return Math.min(
      uri.length,
      ...this.#continuations.map((text) => uri.indexOf(text)).filter((at) => at !== -1),
    );
  }

  /** Throws a `URIError` for malformed percent-encoding. */
  match(query: string): Binding[] | undefined {
    const parameters = query.split('&');
    const bindings: Binding[] = [];
    for (const sequence of this.#required) {
      let found: Binding[] | undefined;
      for (const parameter of parameters) found ??= sequence.match(parameter);
      if (!found) return undefined;
      bindings.push(...found);
    }
    for (const variable of this.#optional) {
      const label = `${variable.name}=`;
      const values = parameters
        .filter((parameter) => parameter === variable.name || parameter.startsWith(label))
        .map((parameter) => decodeURIComponent(parameter.slice(label.length)));
      const [first] = values;
      if (first === undefined) continue;
      if (first.length > variable.maxLength && Array.from(first).length > variable.maxLength)
        return undefined;
      bindings.push([variable, variable.explode ? values : first]);
    }
    return [...bindings, ...this.#matchPairs(parameters, bindings)];
  }

  /** An exploded map is written without its name, so the first such variable that is absent gets the rest. */
  #matchPairs(parameters: readonly string[], bindings: readonly Binding[]): Binding[] {
    const map = this.#optional.find((each) => each.explode && !bindings.some(([bound]) => bound === each));
    if (!map) return [];
    const pairs = parameters.filter(
      (parameter) =>
        parameter.includes('=') &&
        !this.#optional.some(({ name }) => parameter.startsWith(`${name}=`)) &&
        !this.#required.some((sequence) => sequence.match(parameter)),
    );
    return pairs.length > 0 ? [[map, pairs.map(decodeURIComponent)]] : [];
  }
}
