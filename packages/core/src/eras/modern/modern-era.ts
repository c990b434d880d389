import type { Call } from '../../call/call.js';
import type { Exchange } from '../../call/exchange.js';
import type { LiveCalls } from '../../call/live/live-calls.js';
import { Cacheable } from '../../call/method-result.js';
import type { Method } from '../../call/method.js';
import type { Peer } from '../../call/peer.js';
import type { RpcMessage } from '../../protocol/envelope.js';
import { invalidRequest } from '../../protocol/errors.js';
import { Era, type EraParts } from '../era.js';
import { Meta, SUPPORTED_VERSIONS } from '../versions.js';
import { listen } from './listen.js';
import { checkStandardHeaders } from './mirrored-headers.js';
import { ModernCall, type ModernParts } from './modern-call.js';
import { Stamper } from './stamper.js';

/** 2026-07-28: each request stands alone, and a question is a reply that invites another request. */
export class ModernEra extends Era<Peer> {
  readonly #shared: ModernParts;

  constructor(parts: EraParts, live: LiveCalls) {
    super(parts, live, false);
    this.#shared = { parts, live, stamper: new Stamper(parts.settings.identity) };
  }

  accept(message: RpcMessage, exchange: Exchange): void {
    if (message.kind === 'notification') return exchange.acknowledge();
    if (message.kind === 'response') {
      throw invalidRequest('This revision has no responses from the client. Send answers in inputResponses.');
    }
    const method = this.methods.get(message.method);
    const { channel, headers } = exchange;
    if (headers && !channel) checkStandardHeaders(headers, message, method?.targetParam);
    const call = new ModernCall(message, exchange, this.#shared);
    this.parts.dispatcher.serve<Peer>(call, method, method && call.retry(method));
  }

  protected ownMethods(): Record<string, Method> {
    return {
      'server/discover': {
        isCacheable: true,
        passesOverload: true,
        serve: ({ call }) => this.#discover(call),
      },
      'subscriptions/listen': { passesOverload: true, serve: ({ call }) => listen(this.parts, call) },
    };
  }

  #discover({ exchange }: Call): Cacheable {
    const { identity, instructions, cache } = this.parts.settings;
    const _meta = { [Meta.serverInfo]: identity };
    const result = {
      supportedVersions: SUPPORTED_VERSIONS,
      capabilities: this.capabilities(exchange),
      instructions,
      _meta,
    };
    return new Cacheable(structuredClone(result), cache);
  }
}
