type Operator = '' | '+' | '#' | '.' | '/' | ';' | '?' | '&';

export interface Variable {
  readonly name: string;
  readonly explode: boolean;
  /** In characters, from `{name:3}`. `Infinity` without a prefix. */
  readonly maxLength: number;
}

export interface Expression {
  readonly operator: Operator;
  readonly variables: readonly Variable[];
}

/** Literal text, or what stands between braces. */
export type Part = string | Expression;

/** RFC 6570 has no hyphen in a name, but templates in the field do. */
const VARIABLE = /^(\w[\w.-]*)(?:(\*)|:([1-9]\d{0,3}))?$/;

/** Throws a `SyntaxError` that says what is wrong, without repeating the template. */
export function parseTemplate(text: string): Part[] {
  const parts = text.split(/\{([^{}]*)\}/).map((piece, index) => {
    if (index % 2 === 1) return parseExpression(piece);
    if (/[{}]/.test(piece))
      throw new SyntaxError('a brace has no partner. Write a literal one as %7B or %7D.');
    return piece;
  });
  return parts.filter((part) => part !== '');
}

function parseExpression(body: string): Expression {
  const operator = (/^[+#./;?&]/.exec(body)?.[0] ?? '') as Operator;
  const variables = body
    .slice(operator.length)
    .split(',')
    .map((specification) => {
      const [, name, explode, prefix] = VARIABLE.exec(specification) ?? [];
      if (name !== undefined)
        return { name, explode: Boolean(explode), maxLength: Number(prefix ?? Infinity) };
      throw new SyntaxError(
        `{${body}} is not an expression. Write names of letters, digits and underscores, ` +
          'as in {id}, {+path}, {/parts*}, {id:3} or {?q,limit}.',
      );
    });
  return { operator, variables };
}

/** Cuts the parts in two where `delimiter` first appears, in literal text or as an operator. It begins the second half. */
export function cutAt(parts: readonly Part[], delimiter: Operator): [Part[], Part[]] {
  const pieces = parts.flatMap((part): Part[] => {
    const at = typeof part === 'string' ? part.indexOf(delimiter) : -1;
    return typeof part === 'string' && at > 0 ? [part.slice(0, at), part.slice(at)] : [part];
  });
  const index = pieces.findIndex(
    (part) => (typeof part === 'string' ? part[0] : part.operator) === delimiter,
  );
  return index === -1 ? [pieces, []] : [pieces.slice(0, index), pieces.slice(index)];
}

export function hasOperator(part: Part | undefined, ...operators: Operator[]): part is Expression {
  return typeof part === 'object' && operators.includes(part.operator);
}
