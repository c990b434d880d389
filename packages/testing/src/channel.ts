import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Connection,
  McpError,
  SUBSCRIPTION_ID,
  type JsonObject,
  type McpServer,
  type RequestId,
} from '#core';
import type { CallOptions, Notification, Progress, TestClientOptions } from './types.js';

/** Any message from the server. It is our own, so its shape needs no check. */
interface Incoming {
  id?: RequestId;
  method?: string;
  params?: JsonObject & { _meta?: JsonObject };
  result?: JsonObject;
  error?: { code: number; message: string; data?: unknown };
}

interface Pending extends Pick<CallOptions, 'onProgress'> {
  resolve(result: JsonObject): void;
  reject(reason: unknown): void;
}

export type Answerer = (method: string, params: JsonObject) => Promise<unknown>;

/** JSON-RPC with a server in this process. All goes through JSON, as it would on a wire. */
export class Channel {
  readonly notifications: Notification[] = [];
  readonly #connection: Connection;
  readonly #answer: Answerer;
  readonly #pending = new Map<unknown, Pending>();
  /** Nothing in a legacy question says which call asks it, but it is sent from within that call. */
  readonly #askingCall = new AsyncLocalStorage<RequestId>();
  readonly #closing = new AbortController();
  #nextId = 1;

  constructor(server: McpServer, { auth, headers, maxValues }: TestClientOptions, answer: Answerer) {
    this.#answer = answer;
    const write = (text: string | Uint8Array): boolean => {
      // The test's callbacks must not run in the middle of the server's code.
      for (const line of String(text).trimEnd().split('\n')) later(() => this.#receive(JSON.parse(line)));
      return true;
    };
    this.#connection = new Connection(
      server,
      { write, writableLength: 0, once() {} },
      { auth, headers: headers && Object.fromEntries(new Headers(headers)), maxValues, drainMs: 0 },
    );
  }

  start(): Promise<void> {
    return this.#connection.start();
  }

  async close(): Promise<void> {
    const reason = 'This test client is closed. Make another with createTestClient.';
    this.#closing.abort(new Error(reason));
    await this.#connection.endInput(reason);
    await this.#connection.closed;
    this.#askingCall.disable();
  }

  async request(
    method: string,
    params: JsonObject,
    { onProgress, signal }: CallOptions = {},
  ): Promise<JsonObject> {
    this.#closing.signal.throwIfAborted();
    signal?.throwIfAborted();
    const id = this.#nextId++;
    if (onProgress) params = { ...params, _meta: { ...(params._meta as JsonObject), progressToken: id } };
    const abort = (): void => this.#cancel(id, signal?.reason);
    signal?.addEventListener('abort', abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onProgress });
        this.#askingCall.run(id, () => this.send({ id, method, params }));
      });
    } finally {
      this.#pending.delete(id);
      signal?.removeEventListener('abort', abort);
    }
  }

  /** Waits for the client's own part of a call, unless the call is cancelled or the channel closes first. */
  async waitFor<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    const ended = AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]);
    let abort!: () => void;
    try {
      return await new Promise((resolve, reject) => {
        abort = () => reject(ended.reason);
        // Not Node's addAbortListener(): Jest 29 hides the symbol that ends its listening.
        if (ended.aborted) abort();
        else ended.addEventListener('abort', abort);
        work.then(resolve, reject);
      });
    } finally {
      ended.removeEventListener('abort', abort);
    }
  }

  send(message: JsonObject): void {
    this.#connection.receive(JSON.stringify({ jsonrpc: '2.0', ...message }));
  }

  #cancel(requestId: unknown, reason: unknown): void {
    this.#pending.get(requestId)?.reject(reason);
    this.#pending.delete(requestId);
    this.send({ method: 'notifications/cancelled', params: { requestId } });
  }

  #receive({ id, method, params, result, error }: Incoming): void {
    if (error) this.#pending.get(id)?.reject(new McpError(error.code, error.message, error.data));
    else if (result) this.#pending.get(id)?.resolve(result);
    else if (id === undefined) this.#notice(method!, params);
    else void this.#reply(id, method!, params ?? {});
  }

  async #reply(id: RequestId, method: string, params: JsonObject): Promise<void> {
    try {
      this.send({ id, result: await this.#answer(method, params) });
    } catch (error) {
      this.#cancel(this.#askingCall.getStore(), error);
    }
  }

  #notice(method: string, params: Incoming['params']): void {
    const subscriptionId = params?._meta?.[SUBSCRIPTION_ID];
    if (method === 'notifications/progress') this.#report(params!);
    // A stream's first notice acknowledges it. Later ones repeat what the client hears without a subscription.
    else if (subscriptionId !== undefined) this.#pending.get(subscriptionId)?.resolve(params!);
    else if (method !== 'notifications/cancelled') this.record({ method, params });
  }

  record({ method, params }: { method: string; params: JsonObject | undefined }): void {
    this.notifications.push(params ? { method, params } : { method });
  }

  #report({ progressToken, ...progress }: JsonObject): void {
    try {
      this.#pending.get(progressToken)?.onProgress?.(progress as unknown as Progress);
    } catch (error) {
      this.#cancel(progressToken, error);
    }
  }
}

/** As `queueMicrotask`, which Jest's fake timers replace with one that waits for their clock. */
export function later(action: () => void): void {
  void Promise.resolve().then(action);
}
