// For code that runs for a caller while no request of theirs is open: a task, a template's `watch`, or an extension's work.
import type { RpcRequest } from '../protocol/envelope.js';
import { UsageError } from '../protocol/errors.js';
import { Call } from './call.js';
import type { Exchange } from './exchange.js';
import { Frame, type Services } from './frame.js';
import type { ClientFacts, Peer } from './peer.js';
import { storedCallerOf, type StoredCaller } from './stored-caller.js';

/** Who is behind a request or an open stream. */
export type Caller = StoredCaller & Pick<Exchange, 'hasAuth' | 'headers' | 'request' | 'origin'>;

const NO_CLIENT: ClientFacts = { protocolVersion: '', clientInfo: null, capabilities: {} };

export function detachedPeer({ protocolVersion, clientInfo, capabilities }: ClientFacts): Peer {
  return {
    protocolVersion,
    clientInfo,
    capabilities,
    logLevel: undefined,
    needsObjectOutput: false,
    hasSession: false,
    async notify() {},
  };
}

/** An exchange that has the caller, and no way back to them. */
export function detachedExchange(caller: Caller, log: Exchange['log']): Exchange {
  const { hasAuth, headers, request, origin } = caller;
  return {
    ...storedCallerOf(caller),
    hasAuth,
    headers,
    request,
    origin,
    log,
    mount: { streams: new Set(), checkOpen() {}, add() {} },
    hold() {},
    openStream: () => undefined,
    send: () => false,
    reply() {},
    fail: () => undefined,
    acknowledge() {},
  };
}

class DetachedCall extends Call {
  override checkCanAsk(): void {
    throw new UsageError('No client is waiting for this work, so it cannot ask a question. Ask in the tool.');
  }
}

/** A frame that runs no middleware and is reported nowhere. `frame.call.cancel()` aborts its signal. */
export function detachedFrame(
  request: RpcRequest,
  client: ClientFacts,
  caller: Caller,
  services: Services,
  log: Exchange['log'],
): Frame {
  return new Frame(new DetachedCall(request, detachedPeer(client), detachedExchange(caller, log), services));
}

/** The frame in which a template's `watch` runs. */
export function watchFrame(caller: Caller, uri: string, services: Services, log: Exchange['log']): Frame {
  const request: RpcRequest = {
    kind: 'request',
    id: 0,
    method: 'resources/subscribe',
    params: { uri },
    meta: {},
  };
  return detachedFrame(request, NO_CLIENT, caller, services, log);
}
