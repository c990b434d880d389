import { escapeIdentifier, type Pool } from 'pg';
import { backOff, digest, type BackendConnection, type BackendUser, type Queue } from '#core';
import { PostgresBus } from './bus.js';
import { ignore, isConflict, isRefusal, postgresUnavailable, reasonOf, unusable } from './failures.js';
import type { PostgresSettings } from './options.js';
import { PostgresQueue } from './queue.js';
import { PostgresRecords } from './records.js';
import { prepareSchema, selectVersion } from './schema.js';
import { Session, type Query, type Row } from './session.js';
import { indexed } from './text.js';

/** Finds a connection that died in silence or leads to an old primary, and keeps an idle one from being closed. */
const HEARTBEAT_MS = 5000;
/** A full disk refuses every write, so each refusal is logged only this often. */
const WARNING_INTERVAL_MS = 60_000;

/** One server's records, channel and queues. It reconnects, and until then every operation fails at once. */
export class PostgresConnection extends PostgresRecords implements BackendConnection {
  readonly #settings: PostgresSettings;
  readonly #user: BackendUser;
  readonly #namespace: string;
  readonly #queues = new Map<string, PostgresQueue>();
  readonly #warnedAt = new Map<string, number>();
  readonly #closing = new AbortController();
  #session!: Session;
  #bus!: PostgresBus;
  /** Why the last session ended, until another has opened. */
  #outage: unknown;

  constructor(settings: PostgresSettings, user: BackendUser) {
    const namespace = `${encodeURIComponent(user.serverName)}:`;
    super((...args) => this.#call(...args), namespace, settings.maxBytesPerCaller);
    this.#settings = settings;
    this.#user = user;
    this.#namespace = namespace;
  }

  async open(): Promise<void> {
    await this.#openSession();
    // A pool reports the end of an idle connection, which we may have left there. Unheard, that ends the process.
    (this.#settings.pool as Pool | undefined)?.on('error', ignore);
  }

  async openQueue(name: string): Promise<Queue> {
    const key = indexed(this.#namespace + name);
    if (!this.#queues.has(key)) {
      const queue = new PostgresQueue(
        (...args) => this.#call(...args),
        key,
        this.#settings,
        () => this.#bus.channel,
      );
      this.#queues.set(key, queue);
    }
    return this.#queues.get(key)!;
  }

  publish(message: string): Promise<void> {
    return this.#run(() => this.#bus.send(message));
  }

  caughtUp(): Promise<void> | undefined {
    return this.#outage ? undefined : this.#run(() => this.#bus.send(undefined)).catch(ignore);
  }

  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    for (const queue of this.#queues.values()) queue.stop();
    this.#session.end(new Error('the server has closed'));
    (this.#settings.pool as Pool | undefined)?.off('error', ignore);
  }

  async #openSession(): Promise<void> {
    const session = (this.#session = new Session(this.#settings));
    const prepare = async (query: Query): Promise<string> => {
      const salt = await prepareSchema(query, this.#settings);
      this.#bus = new PostgresBus(session, `mcp-mount:${digest([salt, this.#namespace])}`, {
        onMessage: (message) => this.#user.onMessage(message),
        onJobs: (queue) => this.#queues.get(queue)?.wake(),
      });
      await this.#bus.listen();
      await this.#bus.probe(query);
      return salt;
    };
    try {
      await session.connectListener();
      const salt = await session.borrow(prepare, { isOpening: true });
      this.#outage = undefined;
      this.#maintain(session, salt);
      void session.ended.then((reason) => this.#reopen(reason));
    } catch (error) {
      session.end(error);
      throw unusable(session.address, error);
    }
  }

  async #reopen(reason: unknown): Promise<void> {
    const { log } = this.#user;
    const { address } = this.#session;
    const { signal } = this.#closing;
    this.#outage = reason;
    if (signal.aborted) return;
    log.warn(
      { address, reason: reasonOf(reason) },
      'Lost the connection to Postgres. Requests that need it fail until it is back.',
    );
    for (let failures = 1; this.#outage; failures++) {
      await backOff(failures, signal);
      if (signal.aborted) return;
      await this.#openSession().catch((error: unknown) => (this.#outage = error));
    }
    log.info({ address }, 'The connection to Postgres is back.');
    this.#user.onRecovered();
    for (const queue of this.#queues.values()) queue.wake();
  }

  /** Checks the session and sweeps, until the session ends. */
  #maintain(session: Session, salt: string): void {
    const check = async (query: Query): Promise<void> => {
      const [row] = await query(selectVersion(this.#settings.schema));
      if (row?.salt !== salt) throw new Error('its tables have been made anew');
      await this.#bus.probe(query);
    };
    let sweeping: Promise<unknown> | undefined;
    const heartbeat = setInterval(() => {
      this.#run(() => session.borrow(check)).catch(ignore);
      sweeping ??= this.sweep()
        .catch(ignore)
        .finally(() => (sweeping = undefined));
    }, HEARTBEAT_MS).unref();
    void session.ended.then(() => clearInterval(heartbeat));
  }

  #call(name: string, args: unknown[], extraMs?: number): Promise<Row[]> {
    const sql = `SELECT * FROM ${escapeIdentifier(this.#settings.schema)}.${name}(${args.map((_, n) => `$${n + 1}`).join()})`;
    const attempt = (query: Query): Promise<Row[]> =>
      query(sql, args, extraMs).catch((error: unknown) =>
        isConflict(error) ? attempt(query) : Promise.reject(error),
      );
    return this.#run(() => this.#session.borrow(attempt));
  }

  async #run<T>(operation: () => Promise<T>): Promise<T> {
    if (this.#outage) throw postgresUnavailable(this.#outage);
    const session = this.#session;
    try {
      return await operation();
    } catch (error) {
      if (isRefusal(error)) this.#warnOfRefusal(error as NodeJS.ErrnoException);
      else session.end(error);
      throw postgresUnavailable(error);
    }
  }

  #warnOfRefusal(error: NodeJS.ErrnoException): void {
    const now = performance.now();
    if (now - (this.#warnedAt.get(error.code!) ?? -Infinity) < WARNING_INTERVAL_MS) return;
    this.#warnedAt.set(error.code!, now);
    this.#user.log.warn({ reason: reasonOf(error) }, 'Postgres refused a query.');
  }
}
