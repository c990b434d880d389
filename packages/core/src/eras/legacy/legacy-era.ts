import type { Channel, Exchange } from '../../call/exchange.js';
import type { Method } from '../../call/method.js';
import { refuse } from '../../call/failures.js';
import { callerKey, type Auth } from '../../protocol/auth.js';
import { encodeResult } from '../../protocol/encode.js';
import {
  idOf,
  isRequest,
  isRequestId,
  readMessage,
  type RpcMessage,
  type RpcNotification,
  type RpcRequest,
  type RpcResponse,
} from '../../protocol/envelope.js';
import { invalidRequest } from '../../protocol/errors.js';
import { objectParam, readClientInfo, stringParam } from '../../protocol/params.js';
import { randomId } from '../../support/digest.js';
import { andThen, isPromise, type MaybePromise } from '../../support/maybe-promise.js';
import type { EraParts } from '../era.js';
import { checkSessionVersion, isLegacyVersion, LEGACY_VERSIONS } from '../versions.js';
import { checkMayBatch, splitBatch } from './batch.js';
import { ENDED, readCursor } from './call-response.js';
import { LegacyCall } from './legacy-call.js';
import { deliverAnswer } from './questions.js';
import { resumeStream } from './resumable-stream.js';
import { SealedSessions, type SealedSession } from './sealed-sessions.js';
import { sessionMethods } from './session-methods.js';
import { SessionRouter, type SessionEvent } from './session-router.js';
import type { SessionFacts } from './session-token.js';
import { ConnectedSession, type LegacySession } from './session.js';
import { completeVisit } from './url-visits.js';

/** The revisions that begin with `initialize`: a session, and questions sent as requests to the client. */
export class LegacyEra {
  readonly #parts: EraParts;
  readonly #methods: ReadonlyMap<string, Method<LegacySession>>;
  readonly #router: SessionRouter;
  readonly #sealed: SealedSessions;
  readonly #connected = new WeakMap<Channel, ConnectedSession>();

  constructor(parts: EraParts) {
    this.#parts = parts;
    this.#methods = parts.extensions.methods(true, { ...parts.catalogMethods, ...sessionMethods(parts) });
    this.#router = new SessionRouter(parts.replicas);
    this.#sealed = new SealedSessions(parts, this.#router);
  }

  hasSession({ channel, headers }: Exchange): boolean {
    return channel ? this.#connected.has(channel) : headers?.['mcp-session-id'] !== undefined;
  }

  /** Takes a message from its arrival to its reply. Throws or rejects if it turns the message away. */
  accept(message: RpcMessage, exchange: Exchange): MaybePromise<void> {
    const found = isHandshake(message) ? this.#start(message, exchange) : this.#find(exchange);
    if (isPromise(found)) return found.then((session) => this.#serve(message, session, exchange));
    if (found) return this.#serve(message, found, exchange);
    if (!exchange.channel) {
      throw invalidRequest(
        'The request has neither an Mcp-Session-Id header nor a protocol version in params._meta. ' +
          'Send initialize first, or name the version in each request.',
      );
    }
    // The only request that comes here before the handshake is a ping.
    if (message.kind === 'request') exchange.reply(encodeResult(message.id, '{}'));
  }

  async acceptBatch(values: readonly unknown[], whole: Exchange): Promise<void> {
    // Its replies share one status, and a client may send a batch again after a 503.
    if (values.some(isRequest)) whole.mount.checkOpen();
    const found = this.#find(whole);
    const session = isPromise(found) ? await found : found;
    checkMayBatch(session);
    splitBatch(whole, values.length).forEach(async (exchange, index) => {
      try {
        const message = readMessage(values[index]);
        if (isHandshake(message))
          throw invalidRequest('initialize cannot be part of a batch. Send it by itself.');
        await this.#serve(message, session, exchange);
      } catch (error) {
        refuse(exchange, idOf(values[index]), error, this.#parts.settings.exposeErrors);
      }
    });
  }

  /** Answers a GET: resumes a call's stream, or opens the one on which the session hears of changes. */
  async openStream(exchange: Exchange): Promise<void> {
    const session = await this.#unseal(exchange);
    const lastEventId = exchange.headers?.['last-event-id']?.toString() ?? '';
    if (lastEventId.endsWith(ENDED)) return exchange.acknowledge();
    // A call was accepted earlier, so its client can come back to it during a drain too.
    const cursor = readCursor(lastEventId);
    if (cursor) return resumeStream(this.#parts.live, session.facts, cursor, exchange);
    exchange.mount.checkOpen();
    await this.#sealed.getStreams.open(session.facts, exchange, lastEventId !== '');
  }

  /** Ends the session that a request names. */
  async endSession(exchange: Exchange): Promise<void> {
    await (await this.#unseal(exchange)).end();
  }

  /** Serves `notifyElicitComplete`. Never rejects. */
  completeVisit(elicitationId: string): Promise<void> {
    return completeVisit(this.#parts, this.#router, elicitationId);
  }

  #start(request: RpcRequest, exchange: Exchange): MaybePromise<LegacySession> {
    const facts = this.#negotiate(request, exchange.auth);
    const { channel } = exchange;
    if (!channel) {
      return andThen(this.#sealed.create(facts, exchange.auth), (session) => {
        exchange.newSessionId = session.id;
        return session;
      });
    }
    const session = new ConnectedSession(facts, channel.newExchange(), this.#parts.hub, this.#router);
    this.#connected.get(channel)?.end();
    this.#connected.set(channel, session);
    return session;
  }

  #find(exchange: Exchange): MaybePromise<LegacySession> | undefined {
    if (exchange.channel) return this.#connected.get(exchange.channel);
    return this.hasSession(exchange) ? this.#unseal(exchange) : undefined;
  }

  #unseal(exchange: Exchange): MaybePromise<SealedSession> {
    checkSessionVersion(exchange);
    return this.#sealed.open(String(exchange.headers?.['mcp-session-id']), exchange.auth);
  }

  #serve(message: RpcMessage, session: LegacySession, exchange: Exchange): MaybePromise<void> {
    if (message.kind !== 'request') return this.#forward(message, session, exchange);
    const call = new LegacyCall(message, session, exchange, this.#parts);
    this.#parts.dispatcher.serve(call, this.#methods.get(message.method));
    if (call.hasEnded) return;
    this.#router.addCall(session.facts.key, call);
    call.limitResponse();
  }

  /** Takes an answer or a cancellation to the call that it is for. Anything else needs no action. */
  async #forward(
    message: RpcNotification | RpcResponse,
    { facts }: LegacySession,
    exchange: Exchange,
  ): Promise<void> {
    if (message.kind === 'response') await deliverAnswer(this.#parts.live, facts, message, exchange);
    else if (message.method === 'notifications/cancelled' && isRequestId(message.params.requestId)) {
      const event: SessionEvent = { type: 'cancel', id: message.params.requestId };
      if (exchange.channel) this.#router.deliverHere(facts.key, event);
      else await this.#router.deliver(facts.key, event);
    }
    exchange.acknowledge();
  }

  #negotiate({ params }: RpcRequest, auth: Auth | null): SessionFacts {
    const wanted = stringParam(params, 'protocolVersion');
    return {
      key: randomId(),
      caller: callerKey(auth),
      expiresAt: Date.now() + this.#parts.settings.sessionTtlMs,
      protocolVersion: isLegacyVersion(wanted) ? wanted : LEGACY_VERSIONS[0],
      capabilities: objectParam(params, 'capabilities'),
      clientInfo: readClientInfo(params.clientInfo),
    };
  }
}

function isHandshake(message: RpcMessage): message is RpcRequest & { method: 'initialize' } {
  return message.kind === 'request' && message.method === 'initialize';
}
