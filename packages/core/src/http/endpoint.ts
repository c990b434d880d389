import { admitUnidentified } from '../connection/admission.js';
import type { Auth } from '../protocol/auth.js';
import { parseForHooks } from '../protocol/envelope.js';
import { unavailable } from '../protocol/errors.js';
import { DEFAULT_BODY_LIMIT, DEFAULT_DRAIN_MS } from '../protocol/limits.js';
import { runtimeOf } from '../server/mcp-server.js';
import { Mount } from '../server/mount.js';
import type { Runtime } from '../server/runtime.js';
import { GuardedLogger, stderrLogger, type Logger } from '../support/logger.js';
import { isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { checkOptionNames, wholeNumber } from '../support/options.js';
import { ATTACH, isAuthProvider } from './auth-provider.js';
import { Authenticator } from './authenticator.js';
import { allowOrigin, answerPreflight } from './cors.js';
import { HostGuard } from './guard.js';
import { Heartbeat } from './heartbeat.js';
import { HttpExchange, type HttpSite } from './http-exchange.js';
import { defaultMaxStreams } from './open-files.js';
import { checkAuthOptions, MOUNT_OPTIONS, readPath, readStreams, type MountOptions } from './options.js';
import { metadataRoute, publicRoute, type PublicSite } from './public-routes.js';
import { readPublicUrl, type PublicUrl } from './public-url.js';
import { route } from './router.js';
import type { HttpRoute, PublicHttpRoute } from './routes.js';
import type { BodyFailure, HttpTransaction } from './transaction.js';
import { unreadable } from './unreadable.js';

/** A body up to this length is not worth paying for until its caller is known. */
const SMALL_BODY = 16 * 1024;

/** What an adapter says of itself. */
interface Host {
  /** The function that users give the options to. */
  readonly name: string;
  /** The framework's own options, which come beside the mount's. */
  readonly options?: readonly string[];
  readonly log?: Logger | undefined;
}

function guarded(log: Logger | undefined): Logger | undefined {
  return log && new GuardedLogger(log);
}

/** An MCP endpoint for any HTTP host: admits requests, hands them to the router, and drains. */
export class HttpEndpoint implements HttpRoute {
  /** Without a trailing slash. */
  readonly path: string;
  /** The path of `publicUrl`, where that is a string. */
  readonly publicPath: string | undefined;
  readonly bodyLimit: number;
  /** What the host must also serve: the resource's metadata, and the routes of its provider and extensions. */
  readonly publicRoutes: readonly PublicHttpRoute[];
  readonly #runtime: Runtime;
  readonly #mount: Mount;
  readonly #guard: HostGuard;
  readonly #site: HttpSite;

  constructor(options: MountOptions<never>, host: Host) {
    const runtime = (this.#runtime = runtimeOf(options?.server));
    checkOptionNames(host.name, options, [...MOUNT_OPTIONS, ...(host.options ?? [])]);
    runtime.hostLog ??= guarded(host.log);
    this.path = readPath(options.path);
    this.bodyLimit = wholeNumber('bodyLimit', options.bodyLimit, DEFAULT_BODY_LIMIT);
    this.#guard = new HostGuard(options);
    const publicUrl = readPublicUrl(options.publicUrl, this.#guard);
    this.publicPath = publicUrl?.path;
    runtime.isPublic ||= this.#guard.isPublic;
    this.#mount = new Mount(runtime.lifecycle, {
      drainMs: wholeNumber('drainMs', options.drainMs, DEFAULT_DRAIN_MS, 0),
      clientsCanMove: true,
      buffersReplies: !readStreams(options.streams),
      maxCalls: wholeNumber('maxCalls', options.maxCalls, Infinity),
      maxValues: options.maxValues,
      prepare: () => this.#site.authenticator?.provider?.start(),
      flush: (withinMs) => this.#flush(withinMs),
    });
    const name = typeof options.publicUrl === 'string' ? options.publicUrl : this.path;
    this.#site = {
      open: new Heartbeat(wholeNumber('heartbeatMs', options.heartbeatMs, 15_000)),
      streamLimits: {
        resumeMs: wholeNumber('resumeMs', options.resumeMs, 60_000, 0),
        maxStreamMs: wholeNumber('maxStreamMs', options.maxStreamMs, Infinity),
      },
      maxStreams: wholeNumber('maxStreams', options.maxStreams, defaultMaxStreams(), 0),
      authenticator: options.auth && this.#setUpAuth(options.auth, publicUrl, name),
      mount: this.#mount,
      publicUrl,
    };
    runtime.checkBackend();
    this.publicRoutes = this.#publicRoutesAt(publicUrl);

    if (publicUrl && runtime.hasEphemeralSecret) {
      runtime.log.warn(
        {},
        'This MCP server seals sessions and replay states with a random secret, so a restart ends them ' +
          'and other replicas refuse them. Set the secrets option, or use a Redis or Postgres backend.',
      );
    }
  }

  start(): Promise<void> {
    return this.#mount.start();
  }

  /** For a host that can tell when its app, which may have added tools since `start`, is about to serve. */
  async ready(): Promise<void> {
    this.#runtime.checkBackend();
    for (const hooks of this.#runtime.extensions.hooks) await hooks.ready?.();
  }

  /** Follows `start`. Queued tasks may run from now on, so the app must have loaded what their handlers use. */
  startWork(): void {
    this.#mount.startWork();
  }

  /** For a host that cannot wait: a failure is logged, and the next request tries again. */
  async startInBackground(): Promise<void> {
    try {
      await this.#mount.start();
      this.startWork();
    } catch (err) {
      this.#runtime.log.error(
        { err },
        'The MCP server could not start. Await server.start() to fail before listening.',
      );
    }
  }

  close(): Promise<void> {
    return this.#mount.close();
  }

  /** For a host whose hooks expect a parsed body. What is no JSON object stays bytes, for `handle` to refuse. */
  parseBody(bytes: Uint8Array): unknown {
    try {
      const value = parseForHooks(bytes, this.#mount.maxValues);
      return typeof value === 'object' ? value : bytes;
    } catch {
      return bytes;
    }
  }

  handle(http: HttpTransaction, failure?: BodyFailure): void {
    const exchange = this.#exchangeFor(http);
    try {
      if (failure) http.discardBody();
      this.#guard.checkHost(http);
      const origin = http.headers.origin?.toString();
      if (origin !== undefined) {
        this.#guard.checkOrigin(origin, http);
        allowOrigin(http, origin);
      }
      if (http.method === 'OPTIONS') return answerPreflight(http);
      if (failure) throw unreadable(http, failure, this.bodyLimit);

      const auth = this.#site.authenticator?.authenticate(http, exchange.log) ?? null;
      if (isPromise(auth) || !this.#mount.hasStarted) return void this.#routeWhenReady(exchange, auth);
      this.#admit(exchange, auth);
    } catch (error) {
      return this.#runtime.eras.refuse(exchange, undefined, error);
    }
    route(exchange, this.#runtime.eras);
  }

  #exchangeFor(http: HttpTransaction): HttpExchange {
    return new HttpExchange(http, this.#site, this.#runtime.ownLog ?? guarded(http.log) ?? stderrLogger);
  }

  #admit(exchange: HttpExchange, auth: Auth | null): void {
    exchange.auth = auth;
    this.#site.authenticator?.admit(auth, exchange.http);
  }

  async #routeWhenReady(exchange: HttpExchange, auth: MaybePromise<Auth | null>): Promise<void> {
    const { body, headers } = exchange.http;
    const isSmall = body === undefined || Number(headers['content-length']) <= SMALL_BODY;
    try {
      if (isPromise(auth) && !isSmall) await Promise.all([auth, admitUnidentified(body, auth)]);
      this.#admit(exchange, await auth);
      if (!this.#mount.hasStarted) await this.#retryStart();
    } catch (error) {
      return this.#runtime.eras.refuse(exchange, undefined, error);
    }
    route(exchange, this.#runtime.eras);
  }

  async #retryStart(): Promise<void> {
    this.#mount.checkOpen();
    await this.startInBackground();
    if (!this.#mount.hasStarted)
      throw unavailable('The server could not start. Its log says why. Try again later.');
  }

  #setUpAuth(
    auth: NonNullable<MountOptions<never>['auth']>,
    publicUrl: PublicUrl | undefined,
    mountName: string,
  ): Authenticator {
    const { log, replicas, sealer, settings } = this.#runtime.eras.parts;
    const { name: serverName, title } = settings.identity;
    if (!isAuthProvider(auth)) return new Authenticator(checkAuthOptions(auth), publicUrl, title);
    const provider = auth[ATTACH]({
      serverName,
      mountName,
      publicUrl,
      log,
      replicas,
      sealer,
      requireBackend: (feature) => this.#runtime.requireBackend(feature),
      terminateStreams: (matches) => this.#mount.terminateStreams(matches),
    });
    this.#runtime.callers.addMount(mountName, provider.recheck);
    return new Authenticator(provider, publicUrl, title);
  }

  #publicRoutesAt(publicUrl: PublicUrl | undefined): PublicHttpRoute[] {
    const { eras, extensions, log } = this.#runtime;
    const site: PublicSite = {
      mount: this.#mount,
      publicUrl,
      // A request's own logger may write its URL into every line.
      exchangeFor: (http, isSecret) =>
        isSecret ? new HttpExchange(http, this.#site, log) : this.#exchangeFor(http),
      refuse: (exchange, error) => eras.refuse(exchange, undefined, error),
      requireReady: async (http) => {
        this.#guard.checkHost(http);
        this.#mount.checkOpen();
        if (!this.#mount.hasStarted) await this.#retryStart();
      },
    };
    const { metadata, provider } = this.#site.authenticator ?? {};
    const routes = [provider, ...extensions.hooks].flatMap((each) => each?.publicRoutes ?? []);
    return [
      ...(metadata ? [metadataRoute(metadata, site)] : []),
      ...routes.map((each) => publicRoute(each, site)),
    ];
  }

  async #flush(withinMs: number): Promise<void> {
    await this.#site.open.emptied(withinMs);
    for (const { http } of this.#site.open) http.abort();
  }
}
