import type { RpcRequest } from '../protocol/envelope.js';
import type { Logger } from '../support/logger.js';
import { Call, type Delivery, type Peer } from './call.js';
import type { Place } from './context.js';
import type { Exchange } from './exchange.js';
import { Frame, type Services } from './frame.js';
import type { Context } from './types.js';

/** Who is behind a request or an open stream. */
export type Caller = Pick<Exchange, 'auth' | 'hasAuth' | 'headers' | 'request'>;

const NO_CLIENT: Peer = {
  protocolVersion: '',
  clientInfo: null,
  capabilities: {},
  logLevel: undefined,
  needsObjectOutput: false,
  hasSession: false,
  async notify() {},
};

const NO_DELIVERY: Delivery = { ask: async () => undefined, deliver() {}, errorCode: ({ code }) => code };

/** The Context of a template's `watch`, which also runs between requests. It has the caller, and no way back to them. */
export function detachedContext(
  { auth, hasAuth, headers, request }: Caller,
  uri: string,
  services: Services,
  place: Place,
  log: Logger,
): Context {
  const message: RpcRequest = {
    kind: 'request',
    id: 0,
    method: 'resources/subscribe',
    params: { uri },
    meta: {},
  };
  const exchange: Exchange = {
    auth,
    hasAuth,
    headers,
    request,
    log,
    mount: { streams: new Set(), checkOpen() {}, add() {} },
    hold() {},
    openStream: () => undefined,
    send: () => false,
    reply() {},
    fail: () => undefined,
    acknowledge() {},
  };
  return new Frame(new Call(message, NO_CLIENT, exchange, NO_DELIVERY), services, place).context;
}
