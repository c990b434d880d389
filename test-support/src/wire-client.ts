import { fetchHttp, sendHttp } from './http.js';
import { Inbox } from './inbox.js';
import {
  CAPABILITIES,
  CLIENT_INFO,
  isReply,
  mirroredHeaders,
  MODERN,
  modernRequest,
  SUBSCRIPTION_ID,
} from './messages.js';

/** A client of either era that hides nothing of the wire. Its kinds supply the transport. */
class WireClient {
  constructor({ era = MODERN, capabilities = CAPABILITIES, ids = { next: 1 } } = {}) {
    this.ids = ids;
    this.era = era;
    this.isModern = era === MODERN;
    this.capabilities = capabilities;
  }

  async connect() {
    if (this.isModern) return this;
    const params = { protocolVersion: this.era, capabilities: this.capabilities, clientInfo: CLIENT_INFO };
    this.initialized = await this.result('initialize', params);
    await this.notify('notifications/initialized');
    return this;
  }

  /** Starts a request. Gives its `inbox`, and `reply()` and `cancel()`. */
  send(method, params = {}, { id = this.ids.next++, headers } = {}) {
    const message = this.isModern
      ? modernRequest(id, method, params, this.capabilities)
      : { jsonrpc: '2.0', id, method, params };
    const sent = this.transmit(message, headers);
    const cancel = () =>
      this.isModern && sent.hangUp
        ? sent.hangUp()
        : this.notify('notifications/cancelled', { requestId: id });
    return Object.assign(sent, { id, cancel, reply: () => sent.inbox.take(isReply) });
  }

  /** The whole JSON-RPC reply. */
  request(method, params, options) {
    return this.send(method, params, options).reply();
  }

  /** The result, or a throw that has the error's members. */
  async result(method, params, options) {
    const { result, error } = await this.request(method, params, options);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  call(name, args = {}, options) {
    return this.result('tools/call', { name, arguments: args }, options);
  }

  notify(method, params) {
    return this.post({ jsonrpc: '2.0', method, params });
  }

  /** Starts to hear of changes, in the era's own way. A legacy session hears of every list. */
  async listen(notifications = {}) {
    if (this.isModern) {
      const stream = this.send('subscriptions/listen', { notifications });
      stream.acknowledged = (
        await stream.inbox.take('notifications/subscriptions/acknowledged')
      ).params.notifications;
      return stream;
    }
    for (const uri of notifications.resourceSubscriptions ?? [])
      await this.result('resources/subscribe', { uri });
    return this.openSessionStream();
  }
}

export class HttpWireClient extends WireClient {
  #exchanges = new Set();

  constructor(url, options = {}) {
    super(options);
    this.url = url;
    this.headers = { ...options.headers };
  }

  headersFor(message, extra) {
    if (this.isModern) return { ...mirroredHeaders(message), ...this.headers, ...extra };
    const session = this.sessionId && { 'mcp-session-id': this.sessionId, 'mcp-protocol-version': this.era };
    return { ...session, ...this.headers, ...extra };
  }

  transmit(message, headers) {
    const exchange = this.#track(
      sendHttp(this.url, { body: message, headers: this.headersFor(message, headers) }),
    );
    if (message.method === 'initialize') {
      void exchange.response.then((response) => (this.sessionId = response.headers['mcp-session-id']));
    }
    return exchange;
  }

  /** For a message that has no reply: a notification, or the answer to a question. */
  post(message) {
    return fetchHttp(this.url, { body: message, headers: this.headersFor(message) });
  }

  /** Sends any text or JSON. `body` is the answer. */
  sendRaw(body) {
    return fetchHttp(this.url, { body, headers: this.headersFor({}) });
  }

  async openSessionStream() {
    const stream = this.#track(sendHttp(this.url, { method: 'GET', headers: this.headersFor({}) }));
    await stream.response;
    return Object.assign(stream, { cancel: stream.hangUp });
  }

  endSession() {
    return fetchHttp(this.url, { method: 'DELETE', headers: this.headersFor({}) });
  }

  async close() {
    for (const exchange of this.#exchanges) exchange.hangUp();
  }

  #track(exchange) {
    this.#exchanges.add(exchange);
    void exchange.inbox.closed().then(() => this.#exchanges.delete(exchange));
    return exchange;
  }
}

export class StdioWireClient extends WireClient {
  /** Every message from the server. */
  all = new Inbox();
  /** The messages that belong to no request. */
  #unrelated = new Inbox();
  #pending = [];

  /** `program` comes from `startStdio`. */
  constructor(program, options) {
    super(options);
    this.program = program;
    program.lines.on('line', (line) => this.#route(JSON.parse(line)));
    program.lines.on('close', () =>
      [this.all, this.#unrelated, ...this.#pending.map(({ inbox }) => inbox)].forEach((inbox) =>
        inbox.close(),
      ),
    );
  }

  transmit(message) {
    const sent = { message, inbox: new Inbox() };
    this.#pending.push(sent);
    void this.post(message);
    return sent;
  }

  async post(message) {
    this.program.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  async openSessionStream() {
    return { inbox: this.#unrelated };
  }

  async sendRaw(body) {
    this.program.child.stdin.write(`${typeof body === 'string' ? body : JSON.stringify(body)}\n`);
    return { body: await this.#unrelated.take(isReply) };
  }

  /** A client of another era on the same connection. */
  inEra(era) {
    return Object.assign(new WireClient({ era, ids: this.ids }), {
      transmit: (message) => this.transmit(message),
      post: (message) => this.post(message),
    });
  }

  close() {
    return this.program.stop();
  }

  #route(message) {
    this.all.push(message);
    const owner = this.#ownerOf(message);
    (owner?.inbox ?? this.#unrelated).push(message);
    if (!owner || !isReply(message)) return;
    this.#pending.splice(this.#pending.indexOf(owner), 1);
    owner.inbox.close();
  }

  #ownerOf({ id, method, params }) {
    const ownerId = method === undefined ? id : params?._meta?.[SUBSCRIPTION_ID];
    if (ownerId !== undefined) return this.#pending.find(({ message }) => message.id === ownerId);
    if (method === 'notifications/progress') {
      return this.#pending.find(
        ({ message }) => message.params._meta?.progressToken === params.progressToken,
      );
    }
    // Nothing on the wire ties a question or a log message to its call, so the newest call gets it.
    if (method === 'notifications/message' || (method && id !== undefined)) return this.#pending.at(-1);
    return undefined;
  }
}
