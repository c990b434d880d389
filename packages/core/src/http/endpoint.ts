import type { Auth } from '../protocol/auth.js';
import { notJson, parseJson } from '../protocol/envelope.js';
import { invalidRequest, tooLarge, unavailable, type McpError } from '../protocol/errors.js';
import { DEFAULT_BODY_LIMIT, DEFAULT_DRAIN_MS } from '../protocol/limits.js';
import { sanitize } from '../protocol/sanitize.js';
import { runtimeOf } from '../server/mcp-server.js';
import { Mount } from '../server/mount.js';
import type { Runtime } from '../server/runtime.js';
import { stderrLogger, type Logger } from '../support/logger.js';
import { isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { checkOptionNames, wholeNumber } from '../support/options.js';
import { Authenticator } from './authenticator.js';
import { allowOrigin, answerPreflight } from './cors.js';
import { Guard } from './guard.js';
import { Heartbeat } from './heartbeat.js';
import { HttpExchange, type HttpSite } from './http-exchange.js';
import { MOUNT_OPTIONS, readPath, readPublicUrl, type MountOptions } from './options.js';
import type { ResourceMetadata } from './resource-metadata.js';
import { route } from './router.js';
import { discardBody } from './sockets.js';
import type { HttpTransaction } from './transaction.js';

/** Why a host could not read a request's body: the status that it would give, and the limit if too large. */
export interface BodyFailure {
  readonly status: number;
  readonly limit?: number | undefined;
}

/** What an adapter says of itself. */
interface Host {
  /** The function that users give the options to. */
  readonly name: string;
  /** The framework's own options, which come beside the mount's. */
  readonly options?: readonly string[];
  readonly log?: Logger | undefined;
}

/** An MCP endpoint for any HTTP framework: admits requests, hands them to the router, and drains. */
export class HttpEndpoint {
  /** Without a trailing slash. */
  readonly path: string;
  readonly bodyLimit: number;
  /** The document that the adapter must also serve, when the mount takes bearer tokens. */
  readonly metadata: ResourceMetadata | undefined;
  readonly #runtime: Runtime;
  readonly #mount: Mount;
  readonly #guard: Guard;
  readonly #site: HttpSite;

  constructor(options: MountOptions<never>, host: Host) {
    const runtime = (this.#runtime = runtimeOf(options?.server));
    checkOptionNames(host.name, options, [...MOUNT_OPTIONS, ...(host.options ?? [])]);
    const publicUrl = readPublicUrl(options.publicUrl);
    this.path = readPath(options.path);
    this.bodyLimit = wholeNumber('bodyLimit', options.bodyLimit, DEFAULT_BODY_LIMIT);
    this.#guard = new Guard(options, publicUrl);
    this.#mount = new Mount(runtime.lifecycle, {
      drainMs: wholeNumber('drainMs', options.drainMs, DEFAULT_DRAIN_MS, 0),
      clientsCanMove: true,
      flush: (withinMs) => this.#flush(withinMs),
    });
    this.#site = {
      open: new Heartbeat(wholeNumber('heartbeatMs', options.heartbeatMs, 15_000)),
      maxStreams: wholeNumber('maxStreams', options.maxStreams, 100_000, 0),
      authenticator: options.auth && new Authenticator(options.auth, publicUrl, runtime.log),
      mount: this.#mount,
    };
    this.metadata = this.#site.authenticator?.metadata;

    runtime.hostLog ??= host.log;
    if (publicUrl && runtime.hasEphemeralSecret) {
      runtime.log.warn(
        {},
        'This MCP server seals sessions and open questions with a random secret, so a restart ends them ' +
          'and other replicas refuse them. Set the secrets option, or use a Redis backend.',
      );
    }
  }

  start(): Promise<void> {
    return this.#mount.start();
  }

  /** For a host that cannot wait: a failure is logged, and the next request tries again. */
  async startInBackground(): Promise<void> {
    try {
      await this.#mount.start();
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
      const value = parseJson(bytes);
      sanitize(value);
      return typeof value === 'object' ? value : bytes;
    } catch {
      return bytes;
    }
  }

  /** Answers a request to the endpoint's path. Never throws. */
  handle(http: HttpTransaction, failure?: BodyFailure): void {
    const exchange = new HttpExchange(http, this.#site, this.#runtime.ownLog ?? http.log ?? stderrLogger);
    try {
      if (failure) discardBody(http);
      this.#guard.check(http);
      if (http.headers.origin !== undefined) allowOrigin(http, String(http.headers.origin));
      if (http.method === 'OPTIONS') return answerPreflight(http);
      if (failure) throw this.#unreadable(failure);

      const { authenticator } = this.#site;
      const auth = authenticator ? authenticator.authenticate(http, exchange.log) : null;
      if (isPromise(auth) || !this.#mount.hasStarted) return void this.#routeWhenReady(exchange, auth);
      exchange.auth = auth;
    } catch (error) {
      return this.#runtime.eras.refuse(exchange, undefined, error);
    }
    route(exchange, this.#runtime.eras);
  }

  async #routeWhenReady(exchange: HttpExchange, auth: MaybePromise<Auth | null>): Promise<void> {
    try {
      exchange.auth = await auth;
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

  #unreadable({ status, limit = this.bodyLimit }: BodyFailure): McpError {
    if (status === 413 && limit === this.bodyLimit) return tooLarge(limit);
    if (status === 413) {
      return invalidRequest(
        `The message is larger than the ${limit} bytes that the app's own body parser takes. ` +
          "Send less, or raise that parser's limit, or mount the MCP endpoint before it.",
        'too-large',
      );
    }
    if (status === 415)
      return invalidRequest(
        'The body is of an unknown type or encoding. Send application/json.',
        'unsupported-type',
      );
    return notJson();
  }

  async #flush(withinMs: number): Promise<void> {
    await this.#site.open.emptied(withinMs);
    for (const { http } of this.#site.open) http.response.destroy();
  }
}
