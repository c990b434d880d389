import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { Client, Pool, type ClientBase, type ClientConfig, type PoolClient } from 'pg';
import { ignore, isRefusal, reasonOf } from './failures.js';
import type { PostgresSettings } from './options.js';

/** Every value comes as text, whatever parsers the app has set. */
export type Row = Readonly<Record<string, string | null>>;
export type Query = (text: string, values?: unknown[], extraMs?: number) => Promise<Row[]>;

/** How long a connection may take while a session opens. */
const OPEN_MS = 5000;
const OPERATION_MS = 1200;
/** Follows each deadline. After a stall of this process, timers run before the answers that came meanwhile are read. */
const GRACE_MS = 300;
/** The slowest network that a deadline allows for, 500 kB a second. */
const BYTES_PER_MS = 500;
const AS_TEXT = { getTypeParser: () => String };

/** The time to allow for moving a large value, whose progress cannot be seen. */
export function transferMs(bytes: number): number {
  return Math.floor(bytes / BYTES_PER_MS);
}

/**
 * The use of Postgres between two outages: a pool, and the connection that listens. Any failure but a refusal ends
 * it, with all that is under way. So no message is missed unseen, and no work piles up behind a silent database.
 */
export class Session {
  /** Resolves with the reason when the session has ended. */
  readonly ended: Promise<unknown>;
  readonly listener: Client;
  /** Where the pool leads, without credentials. */
  readonly address: string;
  readonly #hasDirectUrl: boolean;
  readonly #pool: Pool;
  readonly #ownPool: Pool | undefined;
  readonly #sockets = new Set<Duplex>();
  readonly #waiting = new Set<(reason: unknown) => void>();
  #resolveEnded!: (reason: unknown) => void;
  #reason: unknown;
  #answeredAt = 0;
  /** The extra time of the queries that are running, for which they may keep others waiting. */
  #runningExtraMs = 0;

  constructor({ url, pool, directUrl }: PostgresSettings) {
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    const appPool = pool as Pool | undefined;
    // A pool hides its password from a spread.
    const config = appPool
      ? { ...appPool.options, password: appPool.options.password }
      : { connectionString: url };
    this.#ownPool = appPool ? undefined : new Pool(this.#own(config)).on('error', ignore);
    this.#pool = appPool ?? this.#ownPool!;
    this.#hasDirectUrl = directUrl !== undefined;
    this.listener = new Client(this.#own(directUrl ? { connectionString: directUrl } : config));
    this.listener.on('error', (error) => this.end(error));
    const { host, port } = new Client(config);
    this.address = `${host}:${port}`;
  }

  get hasEnded(): boolean {
    return this.#reason !== undefined;
  }

  /** This comes first. An attempt on a silent host would keep its place in the app's pool, where we cannot end it. */
  async connectListener(): Promise<void> {
    const { host, port } = this.listener;
    const dueAt = performance.now() + OPEN_MS;
    try {
      await this.watch(this.listener.connect(), 'it did not answer', () => dueAt);
    } catch (error) {
      throw this.#hasDirectUrl
        ? new Error(`the connection that listens, to ${host}:${port}, failed: ${reasonOf(error)}`)
        : error;
    }
  }

  /** Lends a connection of the pool to `work`. One that has failed is closed, since it may lead to an old primary. */
  async borrow<T>(work: (query: Query) => Promise<T>, { isOpening = false } = {}): Promise<T> {
    const askedAt = performance.now();
    // A long line for a connection is no outage while it moves.
    const dueAt = (): number => Math.max(askedAt, this.#answeredAt) + OPERATION_MS;
    const client = await this.#acquire(() =>
      isOpening ? askedAt + OPEN_MS : dueAt() + this.#runningExtraMs,
    );
    let isSound = false;
    client.on('error', ignore);
    try {
      const result = await work(async (text, values, extraMs = 0) => {
        const ownDueAt = (isOpening ? performance.now() + OPERATION_MS : dueAt()) + extraMs;
        this.#runningExtraMs += extraMs;
        try {
          return await this.query(client, text, values, () => ownDueAt);
        } finally {
          this.#runningExtraMs -= extraMs;
          this.#answeredAt = performance.now();
        }
      });
      isSound = true;
      return result;
    } catch (error) {
      isSound = !isOpening && isRefusal(error);
      throw error;
    } finally {
      client.off('error', ignore).release(!isSound);
    }
  }

  async query(client: ClientBase, text: string, values?: unknown[], dueAt?: () => number): Promise<Row[]> {
    const { rows } = await this.watch(
      client.query<Row>({ text, values, types: AS_TEXT }),
      'it did not answer',
      dueAt,
    );
    return rows;
  }

  /** Settles as `work` does, or rejects when the session ends. `dueAt` is asked again when its time has come. */
  watch<T>(work: Promise<T>, complaint: string, dueAt: () => number = dueIn(0)): Promise<T> {
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const wait = (): void => {
        const leftMs = Math.max(dueAt() - performance.now(), 0);
        timer = setTimeout(() => (timer = setTimeout(() => setImmediate(check), GRACE_MS)), leftMs);
      };
      const check = (): void => {
        if (!this.#waiting.has(fail)) return;
        if (dueAt() + GRACE_MS > performance.now() + 1) wait();
        else fail(new Error(complaint));
      };
      const stop = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(fail);
      };
      const fail = (reason: unknown): void => {
        stop();
        reject(reason);
      };
      this.#waiting.add(fail);
      wait();
      work.then((value) => (stop(), resolve(value)), fail);
      if (this.hasEnded) fail(this.#reason);
    });
  }

  end(reason: unknown): void {
    if (this.hasEnded) return;
    this.#reason = reason;
    for (const fail of this.#waiting) fail(reason);
    for (const each of [this.listener, this.#ownPool]) each?.end().catch(ignore);
    // A silent peer would never close its side, and the socket would keep the process alive.
    setImmediate(() => this.#sockets.forEach((socket) => socket.destroy()));
    this.#resolveEnded(reason);
  }

  async #acquire(dueAt: () => number): Promise<PoolClient> {
    if (this.hasEnded) throw this.#reason;
    const connecting = this.#pool.connect();
    try {
      return await this.watch(connecting, 'the pool gave no connection in time', dueAt);
    } catch (error) {
      connecting.then((late) => late.release(), ignore);
      throw error;
    }
  }

  /** The settings of a connection of our own, whose socket ends with the session. */
  #own(config: ClientConfig): ClientConfig {
    const stream = (): Duplex => {
      const socket = config.stream?.() ?? new Socket();
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
      return socket;
    };
    return { fallback_application_name: 'mcp-mount', ...config, stream };
  }
}

/** The usual deadline for what begins now, with some extra time. */
export function dueIn(extraMs: number): () => number {
  const dueAt = performance.now() + OPERATION_MS + extraMs;
  return () => dueAt;
}
