import type { Call } from '../../call/call.js';
import type { Exchange } from '../../call/exchange.js';
import { Cacheable } from '../../call/method-result.js';
import type { Method } from '../../call/method.js';
import type { Peer } from '../../call/peer.js';
import type { RpcMessage } from '../../protocol/envelope.js';
import { invalidRequest } from '../../protocol/errors.js';
import { capabilitiesOf, type EraParts } from '../era.js';
import { Meta, SUPPORTED_VERSIONS } from '../versions.js';
import { listen } from './listen.js';
import { checkStandardHeaders } from './mirrored-headers.js';
import { ModernCall } from './modern-call.js';
import { Stamper } from './stamper.js';

/** 2026-07-28: each request stands alone, and a question is a reply that invites another request. */
export class ModernEra {
  readonly #parts: EraParts;
  readonly #methods: ReadonlyMap<string, Method>;
  readonly #stamper: Stamper;

  constructor(parts: EraParts) {
    this.#parts = parts;
    this.#stamper = new Stamper(parts.settings.identity);
    this.#methods = parts.extensions.methods<Peer>(false, {
      ...parts.catalogMethods,
      'server/discover': {
        isCacheable: true,
        passesOverload: true,
        serve: ({ call }) => discover(parts, call),
      },
      'subscriptions/listen': { passesOverload: true, serve: (frame) => listen(parts, frame) },
    });
  }

  /** Takes a message from its arrival to its reply. Throws if it turns the message away. */
  accept(message: RpcMessage, exchange: Exchange): void {
    if (message.kind === 'notification') return exchange.acknowledge();
    if (message.kind === 'response') {
      throw invalidRequest('This revision has no responses from the client. Send answers in inputResponses.');
    }
    const method = this.#methods.get(message.method);
    const { channel, headers } = exchange;
    if (headers && !channel) checkStandardHeaders(headers, message, method?.targetParam);
    const call = new ModernCall(message, exchange, this.#parts, this.#stamper);
    this.#parts.dispatcher.serve<Peer>(call, method, method && call.retry(method));
  }
}

function discover(parts: EraParts, { exchange }: Call): Cacheable {
  const { identity, instructions, cache } = parts.settings;
  const capabilities = capabilitiesOf(parts, exchange, false);
  const _meta = { [Meta.serverInfo]: identity };
  const result = { supportedVersions: SUPPORTED_VERSIONS, capabilities, instructions, _meta };
  return new Cacheable(structuredClone(result), cache);
}
