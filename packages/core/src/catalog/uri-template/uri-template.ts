import { Query } from './query.js';
import { Sequence, type Binding } from './sequence.js';
import { cutAt, hasOperator, parseTemplate, type Part } from './syntax.js';

export type { TemplateVariables } from './variables.js';

/** Whether a resource's address is meant as a template. A URI never holds a brace. */
export function isUriTemplate(text: string): boolean {
  return /[{}]/.test(text);
}

/** False for a value that could leave a directory it is joined to: a `..` segment, an absolute path or NUL. */
export function isSafeVariable(value: string | string[]): boolean {
  if (typeof value !== 'string') return value.every(isSafeVariable) && isSafeVariable(value.join('/'));
  return !value.includes('\0') && !/^(?:[a-z]:)?[\\/]|(?:^|^[a-z]:|[\\/])\.\.(?:[\\/]|$)/i.test(value);
}

/** An RFC 6570 template, read backwards: from a URI to its variables, in time linear in the URI's length. */
export class UriTemplate {
  /** The names of the variables, in order and each once. */
  readonly variables: readonly string[];
  readonly #prefix: string;
  readonly #path: Sequence;
  readonly #query: Query | undefined;
  readonly #fragment: Sequence | undefined;

  constructor(text: string) {
    try {
      const parts = parseTemplate(text);
      const [beforeFragment, fragment] = cutAt(parts, '#');
      const [path, query] = cutAtQuery(beforeFragment);
      this.#path = new Sequence(path);
      this.#query = query.length > 0 ? new Query(query) : undefined;
      this.#fragment = fragment.length > 0 ? new Sequence(fragment) : undefined;
      const variables = parts.flatMap((part) => (typeof part === 'string' ? [] : part.variables));
      this.variables = [...new Set(variables.map(({ name }) => name))];
    } catch (cause) {
      throw new Error(`The URI template "${text}" is not valid: ${(cause as Error).message}`, { cause });
    }
    // Only as far as the characters that no client escapes.
    this.#prefix = /^[\w.:/-]*/.exec(text)?.[0] ?? '';
  }

  /** The decoded variables, or `undefined` if the URI does not match. */
  match(uri: string): Record<string, string | string[]> | undefined {
    if (!uri.startsWith(this.#prefix)) return undefined;
    try {
      const bindings = this.#bind(uri);
      return bindings && toVariables(bindings);
    } catch (error) {
      if (error instanceof URIError) return undefined;
      throw error;
    }
  }

  #bind(uri: string): Binding[] | undefined {
    const hash = this.#query || this.#fragment ? uri.indexOf('#') : -1;
    if (hash !== -1 && !this.#fragment) return undefined;
    const fragmentStart = hash === -1 ? uri.length : hash;
    const queryStart = this.#query?.startIn(uri.slice(0, fragmentStart)) ?? fragmentStart;

    const path = this.#path.match(uri.slice(0, queryStart));
    if (!path) return undefined;
    const query = this.#query ? this.#query.match(uri.slice(queryStart + 1, fragmentStart)) : [];
    const fragment = this.#fragment ? this.#fragment.match(uri.slice(fragmentStart)) : [];
    return query && fragment && [...path, ...query, ...fragment];
  }
}

/** Without a query expression, a `?` is literal text like any other. */
function cutAtQuery(parts: Part[]): [Part[], Part[]] {
  const first = parts.findIndex((part) => hasOperator(part, '?', '&'));
  if (first === -1) return [parts, []];
  const [path, literalQuery] = cutAt(parts.slice(0, first), '?');
  return [path, [...literalQuery, ...parts.slice(first)]];
}

/** A variable that appears twice, as in `{id:2}/{id}`, must have one value. */
function toVariables(bindings: readonly Binding[]): Record<string, string | string[]> | undefined {
  const values = new Map<string, string | string[]>();
  for (const [{ name, maxLength }, value] of bindings.toSorted(([, a], [, b]) => b.length - a.length)) {
    const whole = values.get(name);
    if (whole === undefined) values.set(name, value);
    else if (Array.from(whole).slice(0, maxLength).join() !== Array.from(value).join()) return undefined;
  }
  return Object.fromEntries(bindings.map(([{ name }, value]) => [name, values.get(name) ?? value]));
}
