import { unavailable } from '../../protocol/errors.js';
import { backOff } from '../../support/backoff.js';
import type { Logger } from '../../support/logger.js';
import { throttledWarnings, type Warn } from '../../support/throttled-warnings.js';
import { Session } from './session.js';

/** Finds a connection that died in silence or leads to an old primary, and keeps an idle one from being closed. */
const HEARTBEAT_MS = 5000;
/** A full database refuses every write, so each kind of refusal is logged only this often. */
const WARNING_INTERVAL_MS = 60_000;

/** A failure of one operation, on a database that works. */
export interface Refused {
  readonly kind: string;
  readonly warning: string;
  /** What the client is told. */
  readonly message: string;
}

/** One kind of database. `Clients` are its connections in one session. */
export interface Database<Clients> {
  readonly name: string;
  /** Without credentials. */
  readonly address: string;
  /** Resolves once messages are being received, or rejects with an error that is fit for start-up. */
  connect(session: Session): Promise<Clients>;
  /** Rejects unless all the connections answer, and lead to one primary. */
  check(clients: Clients): Promise<unknown>;
  /** Gives `undefined` for an error that means an outage. */
  refusalOf(error: unknown): Refused | undefined;
  onRecovered(): void;
}

/** Only the text of a driver's error may be passed on: its members can hold stored values or a password. */
export function reasonOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  // A name with several addresses fails with an AggregateError, which has no message.
  return (message || code || 'unknown error').replace(/\.$/, '');
}

/** Keeps a session open. Any failure but a refusal ends it, and every operation fails at once until the next. */
export class Reconnector<Clients> {
  readonly #database: Database<Clients>;
  readonly #log: Logger;
  readonly #warn: Warn;
  readonly #closing = new AbortController();
  #session!: Session;
  #clients!: Clients;
  /** Why the last session ended, until another has opened. */
  #outage: unknown;

  constructor(database: Database<Clients>, log: Logger) {
    this.#database = database;
    this.#log = log;
    this.#warn = throttledWarnings(log, WARNING_INTERVAL_MS);
  }

  get isDown(): boolean {
    return this.#outage !== undefined;
  }

  get clients(): Clients {
    if (this.isDown) throw this.#failure(this.#outage);
    return this.#clients;
  }

  async open(): Promise<void> {
    const session = (this.#session = new Session());
    try {
      this.#clients = await this.#database.connect(session);
    } catch (error) {
      session.end(error);
      throw error;
    }
    this.#outage = undefined;
    const check = (): void => void this.run((clients) => this.#database.check(clients)).catch(() => {});
    const heartbeat = setInterval(check, HEARTBEAT_MS).unref();
    session.onEnd((reason) => {
      clearInterval(heartbeat);
      this.#outage = reason;
      void this.#reopen();
    });
  }

  /** Rejects with an error that is fit for a client. */
  async run<T>(operation: (clients: Clients) => Promise<T>): Promise<T> {
    const [session, clients] = [this.#session, this.clients];
    try {
      return await operation(clients);
    } catch (error) {
      const refused = this.#database.refusalOf(error);
      if (refused) this.#warn({ reason: reasonOf(error) }, refused.warning, refused.kind);
      else session.end(error);
      throw this.#failure(error, refused?.message);
    }
  }

  close(): void {
    this.#closing.abort();
    this.#session.end(new Error('the server has closed'));
  }

  async #reopen(): Promise<void> {
    const { name, address } = this.#database;
    const { signal } = this.#closing;
    if (signal.aborted) return;
    this.#log.warn(
      { address, reason: reasonOf(this.#outage) },
      `Lost the connection to ${name}. Requests that need it fail until it is back.`,
    );
    for (let failures = 1; ; failures++) {
      await backOff(failures, signal);
      if (signal.aborted) return;
      try {
        await this.open();
        break;
      } catch (error) {
        this.#outage = error;
      }
    }
    this.#log.info({ address }, `The connection to ${name} is back.`);
    this.#database.onRecovered();
  }

  /** The reason is for the log, and is not sent. */
  #failure(error: unknown, message?: string): Error {
    const isDown = `This request needs ${this.#database.name}, which is unavailable. Try again shortly.`;
    return unavailable(message ?? isDown, new Error(reasonOf(error)));
  }
}
