import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RawHeaders } from '../call/headers.js';
import type { Eras } from '../eras/eras.js';
import { toAuth, type AuthInput } from '../protocol/auth.js';
import { idOf, isRequest, parseJson } from '../protocol/envelope.js';
import { tooLarge, unavailable } from '../protocol/errors.js';
import { DEFAULT_BODY_LIMIT, DEFAULT_DRAIN_MS, LIMITS } from '../protocol/limits.js';
import { runtimeOf, type McpServer } from '../server/mcp-server.js';
import { Mount } from '../server/mount.js';
import { stderrLogger } from '../support/logger.js';
import { wholeNumber } from '../support/options.js';
import { admitMessage } from './admission.js';
import { ConnectionExchange, type Wire } from './connection-exchange.js';
import { Outbox, type Sink } from './outbox.js';

export interface ConnectionOptions {
  auth?: AuthInput | null | undefined;
  headers?: RawHeaders | undefined;
  bodyLimit?: number | undefined;
  maxValues?: number | undefined;
  drainMs?: number | undefined;
}

/** Serves one client over a two-way channel of lines, such as stdio. */
export class Connection {
  readonly bodyLimit: number;
  readonly #eras: Eras;
  readonly #mount: Mount;
  readonly #wire: Wire;

  constructor(
    server: McpServer,
    output: Sink,
    { auth, headers, bodyLimit, maxValues, drainMs }: ConnectionOptions,
  ) {
    const { eras, lifecycle, ownLog } = runtimeOf(server);
    this.#eras = eras;
    this.bodyLimit = wholeNumber('bodyLimit', bodyLimit, DEFAULT_BODY_LIMIT);
    const log = ownLog ?? stderrLogger;
    const outbox = new Outbox('\n', log);
    outbox.attach(output);
    this.#mount = new Mount(lifecycle, {
      drainMs: wholeNumber('drainMs', drainMs, DEFAULT_DRAIN_MS, 0),
      clientsCanMove: false,
      maxValues,
      flush: (withinMs) => outbox.emptied(withinMs),
    });
    this.#wire = {
      headers: headers ?? null,
      auth: auth ? toAuth(auth) : null,
      log,
      mount: this.#mount,
      outbox,
      held: new Set(),
      hasInputEnded: false,
      newExchange: () => new ConnectionExchange(this.#wire, undefined),
      cancel: (requestId) => this.#cancel(requestId),
    };
  }

  /** Settles when the connection has drained, whoever closed it. */
  get closed(): Promise<void> {
    return this.#mount.closed;
  }

  /** Must have resolved before the first message. */
  async start(): Promise<void> {
    try {
      await this.#mount.start();
      this.#mount.startWork();
    } catch (error) {
      await this.#mount.close();
      throw error;
    }
  }

  receive(line: string | Uint8Array): void {
    let value: unknown;
    let bytes: number;
    try {
      value = parseJson(line, this.#mount.maxValues);
      if (Array.isArray(value)) this.#admit(value.length);
      else if (isRequest(value)) this.#admit(1);
      bytes = admitMessage(value, this.#wire.auth);
    } catch (error) {
      return this.#eras.refuse(this.#wire.newExchange(), idOf(value), error);
    }
    this.#eras.accept(value, new ConnectionExchange(this.#wire, idOf(value), bytes));
  }

  /** Refuses a line that was longer than `bodyLimit`. */
  receiveOversized(): void {
    this.#eras.refuse(this.#wire.newExchange(), undefined, tooLarge(this.bodyLimit));
  }

  /** The client will send nothing more, so the connection drains. Calls that wait for an answer end with `reason`. */
  async endInput(reason = 'The connection ended before the question was answered.'): Promise<void> {
    await nextTurn();
    this.#wire.hasInputEnded = true;
    this.#mount.abandonQuestions(reason);
    void this.#mount.close();
  }

  close(drainMs?: number): Promise<void> {
    return this.#mount.close(drainMs);
  }

  #admit(calls: number): void {
    if (this.#mount.load + calls <= LIMITS.callsPerConnection) return;
    // A session has a stream of its own, which is no call.
    const hasOwnStream = this.#eras.legacy.hasSession(this.#wire.newExchange());
    if (this.#mount.load - Number(hasOwnStream) + calls <= LIMITS.callsPerConnection) return;
    throw unavailable(
      `The limit is ${LIMITS.callsPerConnection} calls in flight. Wait for a reply, then send again.`,
    );
  }

  #cancel(id: unknown): void {
    if (id === undefined) return;
    for (const exchange of this.#wire.held) if (exchange.id === id) exchange.holder?.cancel?.();
  }
}
