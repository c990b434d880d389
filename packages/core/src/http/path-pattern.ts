export type RouteParams = Readonly<Record<string, string | undefined>>;

export const NO_PARAMS: RouteParams = Object.freeze({});
const PARAM = /^:(\w+)$/;

/** The path of a request's target, without its query and without a trailing slash. */
export function pathOf(url: string): string {
  const query = url.indexOf('?');
  const path = query === -1 ? url : url.slice(0, query);
  return path.endsWith('/') ? path.slice(0, -1) : path;
}

function decode(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}

/** A path in which a whole segment may be a parameter, as in `/t/:tenant/mcp`. */
export class PathPattern {
  readonly text: string;
  readonly hasParams: boolean;
  readonly #segments: readonly { readonly literal: string; readonly name: string | undefined }[];

  constructor(text: string) {
    this.text = text;
    this.#segments = text.split('/').map((literal) => ({ literal, name: PARAM.exec(literal)?.[1] }));
    this.hasParams = this.#segments.some(({ name }) => name !== undefined);
  }

  /** Gives the decoded parameters, or `undefined` for another path. */
  match(path: string): RouteParams | undefined {
    if (!this.hasParams) return path === this.text ? NO_PARAMS : undefined;
    const given = path.split('/');
    if (given.length !== this.#segments.length) return undefined;
    const params: Record<string, string> = {};
    for (const [index, { literal, name }] of this.#segments.entries()) {
      if (name === undefined) {
        if (given[index] !== literal) return undefined;
      } else {
        const value = decode(given[index]!);
        if (!value) return undefined;
        params[name] = value;
      }
    }
    return params;
  }

  /** Gives the path with each parameter's value encoded as one segment. */
  fill(valueOf: (name: string) => string): string {
    return this.#segments
      .map(({ literal, name }) => (name === undefined ? literal : encodeURIComponent(valueOf(name))))
      .join('/');
  }
}
