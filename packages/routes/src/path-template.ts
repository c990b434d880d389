import { unescape } from 'node:querystring';
import { quote, ToolError } from '#core';
import { UnsupportedRoute } from './route.js';

/** A named gap in a path. */
export interface Placeholder {
  readonly name: string;
  /** The name that the router gives it, where that differs. */
  readonly key?: string;
  /** The route's own regular expression for it. */
  readonly pattern?: string | undefined;
  /** Set for a wildcard, whose value may span segments. */
  readonly isRest?: boolean;
  readonly isOptional?: boolean;
}

/** A path with its placeholders filled. */
export interface FilledPath {
  /** Percent-encoded, as it is sent. */
  readonly text: string;
  /** What the route should read in each placeholder that has a value, in order. */
  readonly values: ReadonlyMap<Placeholder, string>;
}

/** Fills a placeholder where its value must not matter. No route has this as a literal. */
const NEUTRAL = '~0~';
/** Values that the usual regular expressions of a route allow: any text, a number, a word, and two kinds of id. */
const SAMPLES = [NEUTRAL, '1', 'a', '0'.repeat(24), '00000000-0000-4000-8000-000000000000'];
const ROUTER_TOKEN =
  /::|\\(.)|:(\w+)(\((?:\\.|\((?:\\.|[^()\\])*\)|[^()\\])*\))?(\?)?|\*(\w*)|\{\/:(\w+)\}$/g;
const DOT_SEGMENT = /(?:^|[/\\])\.\.?(?:$|[/\\])/;

function escapeLiteral(text: string): string {
  return text.replace(/[^\x21-\x7e]+|[?]|%(?![\da-f]{2})/gi, encodeURIComponent);
}

function decodeWithinSegments(path: string): string {
  return path
    .split(/%2F/i)
    .map((piece) => unescape(piece))
    .join('%2F');
}

export function escapeRegExp(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
}

/** Routers may ignore case and a trailing slash. */
function loosely(path: string): string {
  return path.toLowerCase().replace(/\/$/, '');
}

/** A route's path: literal text, and placeholders for the arguments. */
export class PathTemplate {
  /** As the app or the document wrote it. */
  readonly source: string;
  readonly placeholders: readonly Placeholder[];
  /** The path with a value in each placeholder that selects no other route. */
  readonly neutral: string;
  readonly #parts: readonly (string | Placeholder)[];

  private constructor(source: string, parts: readonly (string | Placeholder)[]) {
    this.source = source;
    this.#parts = parts.map((part) => (typeof part === 'string' ? escapeLiteral(part) : part));
    this.placeholders = parts.filter((part) => typeof part !== 'string');
    this.neutral = this.#parts.map((part) => (typeof part === 'string' ? part : NEUTRAL)).join('');
  }

  /** Reads `/projects/{id}`. Documents add a fragment to tell two operations on one path apart. */
  static fromOpenApi(source: string): PathTemplate {
    const pieces = source.replace(/[?#].*/s, '').split(/\{([^{}]+)\}/);
    const placeholders = new Map(pieces.map((name) => [name, { name }]));
    return new PathTemplate(
      source,
      pieces.map((piece, index) => (index % 2 === 0 ? piece : placeholders.get(piece)!)),
    );
  }

  /** Reads `/projects/:id`, with the optional parameters, expressions and wildcards of Fastify and Express. */
  static fromRouter(source: string): PathTemplate {
    const parts: (string | Placeholder)[] = [];
    let end = 0;
    for (const match of source.matchAll(ROUTER_TOKEN)) {
      const [token, escaped, name, pattern, optional, rest, optionalName] = match;
      parts.push(source.slice(end, match.index));
      end = match.index + token.length;
      if (name)
        parts.push({ name, pattern: pattern?.replace(/^\(\^?|\$?\)$/g, ''), isOptional: Boolean(optional) });
      else if (optionalName) parts.push('/', { name: optionalName, isOptional: true });
      else if (rest === undefined) parts.push(escaped ?? ':');
      else parts.push({ name: rest || 'wildcard', key: rest || '*', isRest: true });
    }
    return new PathTemplate(source, [...parts, source.slice(end)]);
  }

  /** Throws unless a request can be made from it. */
  requireUsable(): this {
    if (/^\/(?!\/)/.test(this.neutral) && !/[{}]/.test(this.neutral)) return this;
    throw new UnsupportedRoute(
      'its path must begin with one "/", and have no braces but those of a parameter.',
    );
  }

  /** Paths of which a route that serves this one is likely to take at least one. */
  get samples(): string[] {
    return SAMPLES.map((value) => this.neutral.replaceAll(NEUTRAL, value));
  }

  /** Whether it has literal text and placeholders where a neutral path has them. */
  hasShapeOf(neutral: string): boolean {
    return loosely(this.neutral) === loosely(neutral);
  }

  /**
   * Of the routes with this path's shape, or with that of its end, those that are most likely meant. A placeholder counts
   * for more if it has the same name, and for most if it also has the same regular expression.
   */
  closest<Item>(items: readonly Item[], templateOf: (item: Item) => PathTemplate): Item[] {
    const scores = items.map((item) =>
      templateOf(item).placeholders.reduce((score, { name, pattern, isRest }, index, { length }) => {
        const own = this.placeholders.at(index - length);
        const hasName = own?.name === name;
        return score - Number(!hasName) - Number(own?.pattern !== pattern || own?.isRest !== isRest) / 10;
      }, 0),
    );
    const best = Math.max(...scores);
    return items.filter((_item, index) => scores[index] === best);
  }

  /**
   * Makes a test of whether a router could give a percent-encoded path to this route. `allowed` may hold, by a placeholder's
   * name, a regular expression for its values.
   */
  matcher(
    ignoresCase: boolean,
    allowed?: ReadonlyMap<string, string | undefined>,
  ): (path: string) => boolean {
    const parts = this.#parts;
    const literal = (text: string): string => escapeRegExp(decodeWithinSegments(text));
    /** The text between a placeholder and the next one, if both are in one segment. */
    const separatorAfter = (index: number): string | undefined => {
      const [text, next] = parts.slice(index + 1);
      return typeof text === 'string' && !text.includes('/') && typeof next === 'object' ? text : undefined;
    };
    // A placeholder between two others stays free, and a free one ends at the first separator unless the next is not free.
    // Otherwise matching would take polynomial time.
    const patternAt = (index: number): string | undefined => {
      const { name, pattern, isRest } = parts[index] as Placeholder;
      const isBetween =
        index > 1 && separatorAfter(index - 2) !== undefined && separatorAfter(index) !== undefined;
      return pattern ?? (isRest ? '.*' : isBetween ? undefined : allowed?.get(name));
    };
    const write = (part: string | Placeholder, index: number): string => {
      if (typeof part === 'string') return literal(part);
      const pattern = patternAt(index);
      if (pattern !== undefined) return `(?:${pattern})`;
      const separator = separatorAfter(index);
      const endsEarly = separator !== undefined && patternAt(index + 2) === undefined;
      return endsEarly ? `[^/](?:(?!${literal(separator)})[^/])*` : '[^/]+';
    };
    const source = parts.map(write).join('').replace(/\/$/, '');
    const expression = new RegExp(`^${source}/?$`, ignoresCase ? 'is' : 's');
    return (path) => expression.test(path.includes('%') ? decodeWithinSegments(path) : path);
  }

  /** False where the text before the first placeholder already tells the two routes apart. */
  mayOverlap(other: PathTemplate): boolean {
    const [own, theirs] = [this, other].map(({ neutral }) => neutral.split(NEUTRAL)[0]!.toLowerCase());
    return own!.startsWith(theirs!) || theirs!.startsWith(own!);
  }

  /** `textOf` gives a placeholder's percent-encoded value. Throws for one that would change the path's shape. */
  fill(textOf: (placeholder: Placeholder) => string | undefined): FilledPath {
    const values = new Map<Placeholder, string>();
    let text = '';
    for (const part of this.#parts) {
      if (typeof part === 'string') {
        text += part;
        continue;
      }
      const given = textOf(part);
      if (given === undefined && part.isOptional) {
        text = text.replace(/(?<=.)\/$/, '');
        continue;
      }
      values.set(part, checkedValue(part, decodeURIComponent(given ?? '')));
      text += part.isRest ? given!.replaceAll('%2F', '/') : given;
    }
    return { text, values };
  }
}

/** Routers and proxies drop an empty segment and resolve dots, even percent-encoded ones. */
function checkedValue({ name, isRest }: Placeholder, value: string): string {
  if (value === '' || (isRest && /^\/|\/\//.test(value))) {
    throw new ToolError(
      `${quote(name)} is part of a URL's path, so it cannot be empty or have an empty segment.`,
    );
  }
  if (DOT_SEGMENT.test(value)) {
    throw new ToolError(
      `${quote(name)} is part of a URL's path, so it cannot have "." or ".." as a segment.`,
    );
  }
  return value;
}
