import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { Client, escapeIdentifier, Pool, type ClientConfig } from 'pg';
import { digest, type BackendConnection, type BackendUser, type Queue } from '#core';
import { deadlineMs, Reconnector, type Session } from '#core/remote';
import { PostgresBus } from './bus.js';
import { ignore, isConflict, refusalOf, unusable } from './failures.js';
import type { PostgresSettings } from './options.js';
import { PooledQueries, type Query, type Row } from './pool.js';
import { PostgresQueue } from './queue.js';
import { PostgresRecords } from './records.js';
import { prepareSchema, selectVersion } from './schema.js';
import { indexed } from './text.js';

/** The connections of one session. */
interface Clients {
  readonly query: Query;
  readonly bus: PostgresBus;
  /** That of the tables, as they were when the session opened. */
  readonly salt: string;
}

/** One server's records, channel and queues. */
export class PostgresConnection extends PostgresRecords implements BackendConnection {
  readonly #settings: PostgresSettings;
  readonly #user: BackendUser;
  readonly #namespace: string;
  readonly #appPool: Pool | undefined;
  readonly #postgres: Reconnector<Clients>;
  readonly #queues = new Map<string, PostgresQueue>();
  #isSweeping = false;

  constructor(settings: PostgresSettings, user: BackendUser) {
    const namespace = `${encodeURIComponent(user.serverName)}:`;
    super((...args) => this.#call(...args), namespace, settings.maxBytesPerCaller);
    this.#settings = settings;
    this.#user = user;
    this.#namespace = namespace;
    this.#appPool = settings.pool as Pool | undefined;
    const { host, port } = new Client(this.#config());
    const address = `${host}:${port}`;
    this.#postgres = new Reconnector(
      {
        name: 'Postgres',
        address,
        connect: (session) =>
          this.#connect(session).catch((error: unknown) => Promise.reject(unusable(address, error))),
        check: (clients) => this.#checkAndSweep(clients),
        refusalOf,
        onRecovered: () => this.#recovered(),
      },
      user.log,
    );
  }

  async open(): Promise<void> {
    await this.#postgres.open();
    // A pool reports the end of an idle connection, which we may have left there. Unheard, that ends the process.
    this.#appPool?.on('error', this.#ignorePoolError);
  }

  async openQueue(name: string): Promise<Queue> {
    const key = indexed(this.#namespace + name);
    const channel = (): string => this.#postgres.clients.bus.channel;
    const queue =
      this.#queues.get(key) ??
      new PostgresQueue((...args) => this.#call(...args), key, this.#settings, channel);
    this.#queues.set(key, queue);
    return queue;
  }

  publish(message: string): Promise<void> {
    return this.#postgres.run(({ bus }) => bus.send(message));
  }

  caughtUp(): Promise<void> | undefined {
    return this.#postgres.isDown
      ? undefined
      : this.#postgres.run(({ bus }) => bus.send(undefined)).catch(ignore);
  }

  async close(): Promise<void> {
    for (const queue of this.#queues.values()) queue.stop();
    this.#postgres.close();
    this.#appPool?.off('error', this.#ignorePoolError);
  }

  /** Each connection has its own, so that closing one leaves those of the others. */
  readonly #ignorePoolError = (): void => {};

  #config(): ClientConfig {
    const options = this.#appPool?.options;
    // A pool hides its password from a spread.
    return options ? { ...options, password: options.password } : { connectionString: this.#settings.url };
  }

  async #connect(session: Session): Promise<Clients> {
    const { directUrl } = this.#settings;
    const listener = new Client(
      endingWith(session, directUrl ? { connectionString: directUrl } : this.#config()),
    );
    const bus = new PostgresBus(listener, session, {
      onMessage: (message) => this.#user.onMessage(message),
      onJobs: (queue) => this.#queues.get(queue)?.wake(),
    });
    // This comes first. An attempt on a silent host would keep its place in the app's pool, where we cannot end it.
    await bus.connect(directUrl !== undefined);

    const pool = this.#appPool ?? new Pool(endingWith(session, this.#config())).on('error', ignore);
    if (!this.#appPool) session.onEnd(() => void pool.end().catch(ignore));
    const queries = new PooledQueries(pool, session, () => this.#recovered());
    return queries.onOneConnection(async (query) => {
      const salt = await prepareSchema(query, this.#settings);
      await bus.listen(`mcp-mount:${digest([salt, this.#namespace])}`);
      await bus.probe(query);
      return { query: queries.query, bus, salt };
    });
  }

  async #checkAndSweep({ query, bus, salt }: Clients): Promise<void> {
    if (!this.#isSweeping) void this.#sweepInBackground();
    // The listener is asked first, since an exhausted pool would hide an outage.
    await bus.send(undefined);
    const [row] = await query(selectVersion(this.#settings.schema));
    if (row?.salt !== salt) throw new Error('its tables have been made anew');
    await bus.probe(query);
  }

  async #sweepInBackground(): Promise<void> {
    this.#isSweeping = true;
    await this.sweep().catch(ignore);
    this.#isSweeping = false;
  }

  /** Also after an exhausted pool, since the requests that were served without the store rely on a reload. */
  #recovered(): void {
    this.#user.onRecovered();
    for (const queue of this.#queues.values()) queue.wake();
  }

  #call(name: string, args: unknown[], bytes?: number): Promise<Row[]> {
    const sql = `SELECT * FROM ${escapeIdentifier(this.#settings.schema)}.${name}(${args.map((_, n) => `$${n + 1}`).join()})`;
    const attempt = (clients: Clients): Promise<Row[]> =>
      clients
        .query(sql, args, deadlineMs(bytes))
        .catch((error: unknown) => (isConflict(error) ? attempt(clients) : Promise.reject(error)));
    return this.#postgres.run(attempt);
  }
}

/** The settings of connections of our own, whose sockets end with the session. */
function endingWith(session: Session, config: ClientConfig): ClientConfig {
  const sockets = new Set<Duplex>();
  // A silent peer would never close its side, and the socket would keep the process alive.
  session.onEnd(() => setImmediate(() => sockets.forEach((socket) => socket.destroy())));
  const stream = (): Duplex => {
    const socket = config.stream?.() ?? new Socket();
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    return socket;
  };
  return { fallback_application_name: 'mcp-mount', ...config, stream };
}
