import { Outbox, type OutboxOwner } from '../connection/outbox.js';
import type { Exchange, Holder, OAuthTerms, StreamLimits } from '../call/exchange.js';
import type { RawHeaders } from '../call/headers.js';
import type { GrantReference } from '../call/stored-caller.js';
import { holderKey, InsufficientScopeError, type Auth } from '../protocol/auth.js';
import { budget, type Charge } from '../protocol/budget.js';
import {
  invalidRequest,
  noStreams,
  unavailable,
  type McpError,
  type RefusalKind,
} from '../protocol/errors.js';
import type { Mount } from '../server/mount.js';
import { Subscription } from '../subscriptions/subscription.js';
import { isObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { sizeOf } from '../support/size-of.js';
import type { Authenticator } from './authenticator.js';
import type { Heartbeat, OpenResponse } from './heartbeat.js';
import { EVENT_STREAM, readAccept } from './media-types.js';
import { urlIfKnown, type PublicUrl } from './public-url.js';
import { STATUS_OF } from './statuses.js';
import type { EventSink, HttpTransaction } from './transaction.js';
import { UnsentReply } from './unsent.js';

/** What all exchanges of one mount share. */
export interface HttpSite {
  readonly open: Heartbeat<HttpExchange>;
  readonly maxStreams: number;
  readonly streamLimits: StreamLimits;
  readonly authenticator: Authenticator | undefined;
  readonly mount: Mount;
  readonly publicUrl: PublicUrl | undefined;
}

const COMMENT = ':';
const MESSAGE_EVENT = 'event: message\ndata: ';
const EVENT_END = '\n\n';

function messageEvent(json: string, eventId: string | undefined): string {
  return eventId === undefined ? MESSAGE_EVENT + json : `id: ${eventId}\n${MESSAGE_EVENT}${json}`;
}

/** One HTTP response. It is plain JSON, until a notification or a heartbeat makes it an event stream. */
export class HttpExchange implements Exchange, OpenResponse, OutboxOwner {
  readonly http: HttpTransaction;
  readonly log: Logger;
  auth: Auth | null = null;
  newSessionId: string | undefined;
  bytes = 0;
  quietTicks = 0;
  readonly #site: HttpSite;
  #holder: Holder | undefined;
  #outbox: Outbox | undefined;
  #sink: EventSink | undefined;
  #charge: Charge | undefined;
  #unsent: UnsentReply | undefined;
  #isWatched = false;
  #hasReplied = false;
  #isClosed = false;

  constructor(http: HttpTransaction, site: HttpSite, log: Logger) {
    this.http = http;
    this.#site = site;
    this.log = log;
  }

  get headers(): RawHeaders {
    return this.http.headers;
  }

  get request(): unknown {
    return this.http.request;
  }

  get hasAuth(): boolean {
    return this.#site.authenticator !== undefined;
  }

  get oauth(): OAuthTerms | undefined {
    return this.#site.authenticator?.oauth;
  }

  get grant(): GrantReference | undefined {
    return this.auth ? this.#site.authenticator?.provider?.grantOf(this.auth) : undefined;
  }

  get defaultScopes(): readonly string[] | undefined {
    return this.oauth?.defaultScopes;
  }

  get publicUrl(): string | undefined {
    return urlIfKnown(this.#site.publicUrl, this.http);
  }

  get mount(): Mount {
    return this.#site.mount;
  }

  get streamLimits(): StreamLimits {
    return this.#site.streamLimits;
  }

  /** Charges `bytes` until the response has left. A request that was answered at once pays nothing. */
  pay(): void {
    if (!this.#isOver) this.#charge ??= budget.charge(holderKey(this.auth), this.bytes);
  }

  hold(holder: Holder): void {
    this.#watch();
    this.#holder = holder;
    if (holder instanceof Subscription) this.#dropParams();
    if (this.#isClosed) holder.leave();
  }

  openStream(): McpError | undefined {
    if (this.#outbox || this.#isOver) return undefined;
    if (this.mount.buffersReplies) return noStreams();
    if (!readAccept(this.headers).stream) {
      return invalidRequest(
        `This request needs a stream for its answer. Send Accept: ${EVENT_STREAM} too.`,
        'not-acceptable',
      );
    }
    const outbox = this.#stream();
    // Proxies pass the headers on only with a first byte of the body.
    outbox?.fill(COMMENT);
    if (outbox) return undefined;
    return unavailable(
      `The server has no room for this stream within its limit of ${this.#site.maxStreams} (maxStreams). ` +
        'Close streams that you do not need, or try again later.',
    );
  }

  send(json: string, mergeKey?: string, eventId?: string): boolean {
    const outbox = this.#stream();
    if (!outbox) return false;
    this.quietTicks = 0;
    return outbox.offer(messageEvent(json, eventId), mergeKey);
  }

  /** The event has a type of its own, since some clients parse the data of every event of the default type. */
  prime(eventId: string, retryMs: number): void {
    this.#stream()?.push(`event: prime\nid: ${eventId}\nretry: ${retryMs}\ndata:`);
  }

  whenWritable(): Promise<void> | undefined {
    return this.#outbox?.whenWritable();
  }

  beat(): void {
    if (!this.#outbox) this.#holder?.beforeHeartbeat?.();
    this.quietTicks = 0;
    this.#stream()?.fill(COMMENT);
  }

  reply(json: string | undefined, eventId?: string): void {
    this.respond(200, json, undefined, eventId);
  }

  fail(json: string, error: McpError, kind: RefusalKind | undefined): number {
    // A caller without a credential has no scopes to add to, and has to sign in.
    const mustSignIn = error instanceof InsufficientScopeError && !this.auth && this.#site.authenticator;
    const status = kind ? STATUS_OF[mustSignIn ? 'unauthenticated' : kind] : 200;
    this.respond(status, json, error);
    return status;
  }

  challengeForResult(error: InsufficientScopeError, auth: Auth | null): string | undefined {
    return this.#site.authenticator?.challengeForResult(this.http, error, auth);
  }

  acknowledge(): void {
    this.respond(this.http.method === 'POST' ? 202 : 204, undefined);
  }

  respond(status: number, json: string | undefined, error?: McpError, eventId?: string): void {
    if (this.#isOver) return;
    // A request that gets no reply still needs a response of a type that its client accepts.
    if (status === 200 && (json === undefined || !readAccept(this.headers).json)) this.#stream();
    this.#hasReplied = true;
    // A refusal may be sent without the holder knowing, so it is kept to be told when the response closes.
    if (!error) this.#holder = undefined;
    // A refused client that kept its connection would go on using up memory and open files.
    if (status === 503 || this.#site.mount.isDraining) this.http.retireConnection();

    if (this.#outbox) {
      if (json !== undefined) this.#outbox.push(messageEvent(json, eventId));
      this.#outbox.whenCaughtUp(() => this.#isClosed || this.#sink?.end());
      return this.backlogChanged(false);
    }
    if (status === 503) this.http.setHeader('retry-after', '1');
    if (error) this.#site.authenticator?.challenge(this.http, error, this.auth);
    else if (this.newSessionId) this.http.setHeader('mcp-session-id', this.newSessionId);
    this.#sendWhole(json === undefined && status === 200 ? 202 : status, json);
  }

  backlogChanged(hasProgressed: boolean): void {
    const waiting = this.#outbox!.bytes;
    // A client that keeps up empties the sink without our hearing of it, so an open stream does not pay for that.
    const buffered = waiting > 0 || this.#hasReplied ? (this.#sink?.writableLength ?? 0) : 0;
    this.#payForUnsent(waiting + 2 * buffered);
    if (hasProgressed) this.#progressed();
  }

  get #isOver(): boolean {
    return this.#hasReplied || this.#isClosed;
  }

  #sendWhole(status: number, json: string | undefined): void {
    const { http } = this;
    const isSplit = json !== undefined && json.length > http.longestWholeBody && !this.mount.buffersReplies;
    if (isSplit) http.respondInPieces(status, json, this.#progressed.bind(this));
    else http.respond(status, json);
    if (http.isSent) return this.#charge?.release();
    // A drain waits for a reply that is still on its way out.
    this.#watch();
    this.#payForUnsent(isSplit ? Buffer.byteLength(json) : sizeOf(json));
  }

  /** A subscription can last for days and is done with its message. The app's last hooks still see the method and id. */
  #dropParams(): void {
    const { body } = this.http;
    this.http.body = isObject(body) && 'params' in body ? { ...body, params: undefined } : undefined;
  }

  #payForUnsent(bytes: number): void {
    if (bytes > 0 && !this.#isClosed) {
      (this.#unsent ??= new UnsentReply(holderKey(this.auth), this.http, this.log)).resize(bytes);
    } else {
      this.#unsent?.release();
      this.#unsent = undefined;
    }
  }

  #progressed(): void {
    this.#unsent?.progressed();
  }

  /** The stream, opened now if need be, or `undefined` if there can be none. */
  #stream(): Outbox | undefined {
    if (!this.#outbox) this.#watch();
    if (this.#isOver) return undefined;
    if (this.#outbox) return this.#outbox;
    const { mount, maxStreams } = this.#site;
    if (mount.buffersReplies || !readAccept(this.headers).stream) return undefined;
    this.pay();
    if (!this.#charge!.countAsStream(maxStreams, this.hasAuth)) return undefined;

    const outbox = (this.#outbox = new Outbox(EVENT_END, this.log, this));
    this.http.setHeader('content-type', EVENT_STREAM);
    // `no-transform` keeps compression from holding events back, and the last header does so for nginx.
    this.http.setHeader('cache-control', 'no-cache, no-store, no-transform');
    this.http.setHeader('x-accel-buffering', 'no');
    if (this.newSessionId) this.http.setHeader('mcp-session-id', this.newSessionId);
    this.http.openStream((sink) => outbox.attach((this.#sink = sink)));
    return outbox;
  }

  #watch(): void {
    if (this.#isWatched) return;
    this.#isWatched = true;
    this.#site.open.add(this);
    this.http.onClose(this.#closed.bind(this));
  }

  #closed(): void {
    this.#isClosed = true;
    this.#charge?.release();
    this.#payForUnsent(0);
    this.#site.open.delete(this);
    const holder = this.#holder;
    // A host may close the response while a call is still sending its error, and that is no cancellation.
    if (holder && this.#hasReplied) queueMicrotask(() => holder.leave());
    else holder?.leave();
    this.#outbox?.discard();
  }
}
