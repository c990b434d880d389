import {
  Call,
  storedCallerOf,
  type Delivery,
  type Exchange,
  type Logger,
  type Peer,
  type RpcRequest,
} from '#core';
import type { StatusWriter } from './status-writer.js';
import type { StoredCall } from '../store/stored-call.js';

const MESSAGE_LENGTH = 1024;

/** The call that a worker makes from a stored one. It has no client, so progress becomes the task's status message. */
export class TaskCall extends Call {
  readonly #status: StatusWriter;

  constructor(taskId: string, stored: StoredCall, log: Logger, delivery: Delivery, status: StatusWriter) {
    super(requestOf(stored), peerOf(stored), exchangeOf(stored, loggerOf(taskId, log)), delivery);
    this.span = stored.span;
    this.#status = status;
  }

  override get isInBackground(): boolean {
    return true;
  }

  protected override sendProgress(
    progress: number,
    total: number | undefined,
    message: string | undefined,
  ): void {
    const count = total === undefined ? `${progress}` : `${progress} of ${total}`;
    this.#status.report((message?.toString() || count).slice(0, MESSAGE_LENGTH));
  }
}

function requestOf({ requestId, name, arguments: args, meta }: StoredCall): RpcRequest {
  const params = { name, arguments: args, _meta: meta };
  return { kind: 'request', id: requestId, method: 'tools/call', params, meta };
}

function peerOf({ protocolVersion, clientInfo, capabilities }: StoredCall): Peer {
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

function loggerOf(taskId: string, log: Logger): Logger {
  const at =
    (level: 'debug' | 'info' | 'warn' | 'error'): Logger['info'] =>
    (fields, message) =>
      log[level]({ ...fields, taskId }, message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function exchangeOf(stored: StoredCall, log: Logger): Exchange {
  return {
    ...storedCallerOf(stored),
    headers: stored.headers,
    log,
    request: null,
    mount: { streams: new Set(), checkOpen() {}, add() {} },
    origin: stored.origin,
    hold() {},
    openStream: () => undefined,
    send: () => false,
    reply() {},
    fail: () => undefined,
    acknowledge() {},
  };
}
