import { NO_PARAMS, PathPattern, type RouteParams } from './path-pattern.js';
import type { BodyFailure, HttpTransaction } from './transaction.js';

/** Something that a host serves: the endpoint itself, or one of the public routes beside it. */
export interface HttpRoute {
  readonly bodyLimit: number;
  /** Whether the host leaves a POST's body unread, whatever its type or size, and hands on its chunks. */
  readonly streams?: boolean;
  /** Answers the request, now or later. Never throws. */
  handle(http: HttpTransaction, failure?: BodyFailure): void;
}

/** A route that needs no credential: a discovery document, or a `PublicRoute`. */
export interface PublicHttpRoute extends HttpRoute {
  readonly methods: readonly string[];
  /** Below the endpoint's own path. */
  readonly path: string;
  /** Whether it is also served at the root of the host, with the endpoint's public path after its own. */
  readonly isWellKnown: boolean;
  /** Whether some clients look for it at the root of the host, with nothing after its own path. */
  readonly wantsBareRoot: boolean;
  /** Whether its URL must stay out of logs. */
  readonly isSecret: boolean;
}

/** Whether this mount serves the route at the root under its own path alone. That place cannot tell tenants apart. */
export function isAtBareRoot({ wantsBareRoot }: PublicHttpRoute, publicPath: string): boolean {
  return wantsBareRoot && /^\/[^:]+$/.test(publicPath);
}

export interface RouteMatch {
  readonly route: HttpRoute;
  readonly params: RouteParams;
}

interface Place {
  readonly route: PublicHttpRoute;
  readonly pattern: PathPattern;
  readonly isAtRoot: boolean;
}

/** Finds an endpoint's routes by path, for a host that has no router to do it. */
export class RouteTable {
  /** What to answer for any other path. */
  readonly notFoundText: string;
  readonly #endpoint: HttpRoute;
  readonly #pattern: PathPattern;
  readonly #usualMatch: RouteMatch;
  readonly #places: readonly Place[];

  constructor(
    endpoint: HttpRoute & {
      path: string;
      publicPath: string | undefined;
      publicRoutes: readonly PublicHttpRoute[];
    },
  ) {
    const { path, publicPath = path, publicRoutes } = endpoint;
    this.notFoundText = `The MCP endpoint is ${path || '/'}.\n`;
    this.#endpoint = endpoint;
    this.#pattern = new PathPattern(path);
    this.#usualMatch = { route: endpoint, params: NO_PARAMS };
    this.#places = publicRoutes.flatMap((route) => [
      { route, pattern: new PathPattern(path + route.path), isAtRoot: false },
      ...(route.isWellKnown
        ? [{ route, pattern: new PathPattern(route.path + publicPath), isAtRoot: true }]
        : []),
      ...(isAtBareRoot(route, publicPath)
        ? [{ route, pattern: new PathPattern(route.path), isAtRoot: true }]
        : []),
    ]);
  }

  /** `path` is below the place where the host is mounted, and `wholePath` is from the root. */
  find(method: string, path: string, wholePath = path): RouteMatch | undefined {
    if (!this.#pattern.hasParams && path === this.#pattern.text) return this.#usualMatch;
    for (const { route, pattern, isAtRoot } of this.#places) {
      const params = route.methods.includes(method) && pattern.match(isAtRoot ? wholePath : path);
      if (params) return { route, params };
    }
    const params = this.#pattern.match(path);
    return params && { route: this.#endpoint, params };
  }
}
