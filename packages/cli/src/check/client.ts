import { LEGACY_VERSIONS, Meta, MODERN_VERSION, type JsonObject } from '#core';
import { ownVersion } from '../installation.js';
import { request, type HttpReply, type RequestOptions } from './request.js';

const [LEGACY_VERSION] = LEGACY_VERSIONS;
const CLIENT_INFO = { name: 'mcp-mount-check', version: ownVersion() };
/** A shorter token could be an ordinary word of a message. */
const SHORTEST_SECRET = 8;

/** Speaks to the endpoint. Only this class has the token, and it has only the one URL. */
export abstract class Client {
  readonly url: string;
  readonly #token: string | undefined;
  #lastId = 0;

  constructor(url: string, token?: string) {
    this.url = url;
    this.#token = token;
  }

  get hasToken(): boolean {
    return this.#token !== undefined;
  }

  /** A server may repeat the token in an error, and reports end up in logs. */
  withoutToken(text: string): string {
    return this.#token && this.#token.length >= SHORTEST_SECRET ? text.replaceAll(this.#token, '…') : text;
  }

  /** Sends a JSON-RPC request. */
  abstract ask(method: string, params?: JsonObject): Promise<HttpReply>;

  send(options: RequestOptions): Promise<HttpReply> {
    const headers = {
      accept: 'application/json, text/event-stream',
      ...(options.body && { 'content-type': 'application/json' }),
      ...(this.#token && { authorization: `Bearer ${this.#token}` }),
      ...this.headers(),
      ...options.headers,
    };
    return request(this.url, { ...options, headers, redirect: 'manual' });
  }

  /** What each request of this era carries. */
  protected abstract headers(): Record<string, string>;

  protected post(method: string, params: JsonObject, options?: RequestOptions): Promise<HttpReply> {
    const id = method.startsWith('notifications/') ? undefined : ++this.#lastId;
    return this.send({
      ...options,
      method: 'POST',
      body: JSON.stringify({ jsonrpc: '2.0', id, method, params }),
    });
  }
}

export class ModernClient extends Client {
  ask(method: string, params: JsonObject = {}, options?: RequestOptions): Promise<HttpReply> {
    const _meta = {
      [Meta.protocolVersion]: MODERN_VERSION,
      [Meta.clientInfo]: CLIENT_INFO,
      [Meta.clientCapabilities]: {},
    };
    const headers = {
      'mcp-method': method,
      ...(typeof params.name === 'string' && { 'mcp-name': params.name }),
    };
    return this.post(method, { ...params, _meta }, { ...options, headers });
  }

  protected headers(): Record<string, string> {
    return { 'mcp-protocol-version': MODERN_VERSION };
  }
}

export class LegacyClient extends Client {
  sessionId: string | undefined;

  async initialize(): Promise<HttpReply> {
    const params = { protocolVersion: LEGACY_VERSION, capabilities: {}, clientInfo: CLIENT_INFO };
    const reply = await this.ask('initialize', params);
    this.sessionId = reply.headers.get('mcp-session-id') ?? undefined;
    if (this.sessionId) await this.ask('notifications/initialized');
    return reply;
  }

  ask(method: string, params: JsonObject = {}): Promise<HttpReply> {
    return this.post(method, params);
  }

  protected headers(): Record<string, string> {
    return this.sessionId ? { 'mcp-protocol-version': LEGACY_VERSION, 'mcp-session-id': this.sessionId } : {};
  }
}
