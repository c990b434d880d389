// The one place that reads Express's router, by what versions 4 and 5 have in common. Express cannot say which route
// takes a path, and a request shows that only to a handler that is already running. Its `listRoutes` is missing before
// 5.3, and leaves out mounted apps and middleware. What cannot be read here is marked, so that no call passes it.

interface LayerMatch {
  readonly path: string;
  readonly params: object;
}

interface Layer extends LayerMatch {
  readonly name: string;
  /** Older routers give `true`, and keep the match in the layer. */
  match(path: string): LayerMatch | boolean;
  readonly handle: (request: object, response: object, next: () => void) => void;
  readonly route?: { path: unknown; methods: Record<string, boolean | undefined> };
}

/** A route, or middleware, that a request comes past on its way through an app. */
export interface Candidate {
  readonly layer: object;
  /** A route's own paths, which are relative to its router. Middleware has none. */
  readonly paths: readonly unknown[] | undefined;
  /** What the mount points before it have left of the request's path. Middleware's own counts among them. */
  readonly rest: string;
  /** The values of its parameters and of those of its mount points, or `undefined` if it does not take the request. */
  readonly values: readonly unknown[] | undefined;
  /** Set for an app or a router whose routes cannot be read, and which may therefore serve any path below it. */
  readonly isOpaque?: boolean;
}

const mountedApps = new WeakMap<Layer, object | undefined>();

/**
 * `app.use` keeps a mounted app in a closure. That app names itself in `req.app` before it runs any middleware, and
 * runs none for a request that has no URL from then on.
 */
function mountedApp(layer: Layer): object | undefined {
  if (mountedApps.has(layer)) return mountedApps.get(layer);
  const outer = { request: {}, response: {} };
  let inner: object | undefined;
  function url(this: { app: object }): string | undefined {
    if (this.app === outer) return '/';
    inner = this.app;
    return undefined;
  }
  const ignore = (): void => {};
  try {
    // Instrumentation that wraps the layer, such as OpenTelemetry's, reads these members.
    const members = { app: outer, method: 'GET', originalUrl: '/', headers: {} };
    const request = Object.create(members, { url: { get: url } }) as object;
    layer.handle(request, { setHeader: ignore, once: ignore }, ignore);
  } catch {
    // Other instrumentation may need a real request. The app is then opaque.
  }
  mountedApps.set(layer, inner);
  return inner;
}

/** The layers of an app or a router. */
function stackOf(owner: object | undefined): readonly Layer[] | undefined {
  if (!owner) return undefined;
  // Version 4 throws when `router` is read, and has no `_router` until the first route.
  const router: unknown = Reflect.get(owner, 'lazyrouter' in owner ? '_router' : 'router') ?? owner;
  return (router as { stack?: Layer[] }).stack ?? ('lazyrouter' in owner ? [] : undefined);
}

function walk(stack: readonly Layer[], method: string, path: string, above: readonly unknown[]): Candidate[] {
  return stack.flatMap((layer): Candidate[] => {
    const { methods } = layer.route ?? {};
    if (methods && !(methods[method] || methods._all || (method === 'head' && methods.get))) return [];
    const result = layer.match(path);
    const match = result === true ? layer : result || undefined;
    const values = match && [...above, ...(Object.values(match.params) as unknown[])];
    if (layer.route) return [{ layer, paths: [layer.route.path].flat(Infinity), rest: path, values }];
    if (!match) return [];
    const rest = path.slice(match.path.length).replace(/^\/?/, '/');
    const isApp = layer.name === 'mounted_app';
    const inner = stackOf(isApp ? mountedApp(layer) : layer.handle);
    if (inner) return walk(inner, method, rest, values!);
    return [{ layer, paths: undefined, rest, values, isOpaque: isApp || layer.name === 'router' }];
  });
}

/** In the order in which Express tries them, through routers and mounted apps. `undefined` for a plain listener. */
export function candidatesAt(app: object, method: string, path: string): Candidate[] | undefined {
  if (!('use' in app && 'route' in app)) return undefined;
  const stack = stackOf(app);
  if (stack) return walk(stack, method.toLowerCase(), path, []);
  return [{ layer: app, paths: undefined, rest: path, values: [], isOpaque: true }];
}
