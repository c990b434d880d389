import { isDeepStrictEqual } from 'node:util';
import { randomId } from '../support/digest.js';
import type { Logger } from '../support/logger.js';
import { SharedResource } from '../support/shared-resource.js';
import { Acks } from './acks.js';
import {
  CONNECT,
  type Backend,
  type BackendConnection,
  type Fields,
  type Holding,
  type Store,
} from './backend.js';
import { isMemoryBackend } from './memory-backend.js';

/** Replicas of two releases meet in a rolling deploy. Each ignores versions and topics that it does not know. */
const MESSAGE_VERSION = 1;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 8000;
/** Far more than a working backend takes, and far less than it takes to find that one hangs. */
const BRIEF_WAIT_MS = 200;

interface Message {
  v: number;
  from: string;
  topic: string;
  payload: unknown;
  /** Asks each replica to send this back on the topic `receipt`, once it has acted on the message. */
  receipt?: string;
}

/**
 * Sends to the other replicas. The sender acts on the payload itself, so that it works in an outage.
 * With `confirm`, it waits until they have too. If one takes too long, all reload once it has.
 */
export type Broadcast<Payload> = (payload: Payload, options?: { confirm: boolean }) => Promise<void>;

/** Names a field that the store has unless it has been emptied, or gives nothing while there is none. */
export type Canary = () => readonly [key: string, field: string] | undefined;

/** What this server shares with its other replicas: their store, and named topics on their bus. */
export class Replicas implements Store {
  /** Whether what is stored ends with this process. */
  readonly isInMemory: boolean;
  readonly #id = randomId();
  readonly #log: Logger;
  readonly #connection: SharedResource<BackendConnection>;
  readonly #receivers = new Map<string, (payload: never) => void>();
  readonly #reloaders: (() => Promise<void>)[] = [];
  readonly #canaries: Canary[] = [];
  readonly #askAllToReload: Broadcast<null>;
  readonly #sendAck: Broadcast<string>;
  readonly #acks = new Acks(() => {
    this.noteDivergence();
    void this.reload();
  });
  #open: BackendConnection | undefined;
  #retry: NodeJS.Timeout | undefined;
  #failedReloads = 0;
  #hasDiverged = false;

  constructor(backend: Backend, serverName: string, log: Logger) {
    this.isInMemory = isMemoryBackend(backend);
    this.#log = log;
    const onMessage = (text: string): void => this.#receive(text);
    const onRecovered = (): void => void this.reload();
    const onHeartbeat = (): void => void this.#restoreIfEmptied();
    this.#connection = new SharedResource(
      async () =>
        (this.#open = await backend[CONNECT]({ serverName, log, onMessage, onRecovered, onHeartbeat })),
      (connection) => {
        this.#open = undefined;
        return connection.close();
      },
    );
    this.#askAllToReload = this.topic('reload', onRecovered);
    this.#sendAck = this.topic('receipt', (id: string) => this.#acks.receive(id));
  }

  /** Holds the connection open. Without that, each operation connects for itself. */
  async connect(): Promise<void> {
    await this.#connection.acquire();
  }

  async disconnect(): Promise<void> {
    // If the store was emptied since the last heartbeat, this process may hold the only copy.
    await this.waitBriefly(this.#restoreIfEmptied());
    await this.#connection.release();
  }

  topic<Payload>(topic: string, receive: (payload: Payload) => void): Broadcast<Payload> {
    this.#receivers.set(topic, receive);
    return (payload, options) =>
      this.#change(async (connection) => {
        const send = async (receipt?: string): Promise<number> => {
          const message: Message = { v: MESSAGE_VERSION, from: this.#id, topic, payload, receipt };
          return (await connection.publish(JSON.stringify(message))) - 1;
        };
        await (options?.confirm ? this.#acks.collect(send) : send());
      });
  }

  /** After an outage these run in the order given, and again until all succeed. */
  onRecovered(reload: () => Promise<void>): void {
    this.#reloaders.push(reload);
  }

  /** A store can be emptied without a break in the connection. All replicas reload when a canary is missing. */
  addCanary(canary: Canary): void {
    this.#canaries.push(canary);
  }

  /** Runs the reloaders now. Never rejects. */
  async reload(): Promise<void> {
    clearTimeout(this.#retry);
    try {
      for (const reload of this.#reloaders) if (this.#open) await reload();
      this.#failedReloads = 0;
      if (!this.#open || !this.#hasDiverged) return;
      this.#hasDiverged = false;
      await this.#askAllToReload(null);
    } catch (err) {
      const level = this.#failedReloads === 0 ? 'warn' : 'debug';
      this.#log[level]({ err }, 'Could not reload the shared state from the backend. Trying again.');
      const pauseMs = Math.min(FIRST_RETRY_MS * 2 ** this.#failedReloads++, LONGEST_RETRY_MS);
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => void this.reload(), pauseMs).unref();
    }
  }

  /**
   * The other replicas may have stayed connected, and then do not know that they or their clients have missed
   * something. After this, the next reload here ends by asking them to reload too.
   */
  noteDivergence(): void {
    this.#hasDiverged = true;
  }

  /** Waits for what other replicas have already sent, when there can be any. */
  caughtUp(): Promise<void> | undefined {
    return this.#open?.caughtUp();
  }

  /**
   * For work that a request can do without, and that never rejects: it goes on, but a backend that hangs
   * does not hold the request. A process that has not connected waits in full, since it may exit next.
   */
  waitBriefly(work: Promise<void>): Promise<void> {
    if (!this.#open) return work;
    return new Promise((resolve) => {
      // After a stall of this process, timers run before the answers that came meanwhile are read.
      const timer = setTimeout(() => setImmediate(resolve), BRIEF_WAIT_MS);
      void work.then(resolve).then(() => clearTimeout(timer));
    });
  }

  read(key: string): Promise<Fields> {
    return this.#use((store) => store.read(key));
  }

  get(key: string, field: string): Promise<string | undefined> {
    return this.#use((store) => store.get(key, field));
  }

  getForWrite(key: string, field: string, holding?: Holding): Promise<string | undefined> {
    return this.#use((store) => store.getForWrite(key, field, holding));
  }

  write(key: string, field: string, value: string, ttlMs?: number, holding?: Holding): Promise<void> {
    return this.#change((store) => store.write(key, field, value, ttlMs, holding));
  }

  claim(key: string, field: string, value: string, ttlMs?: number, holding?: Holding): Promise<string> {
    return this.#use((store) => store.claim(key, field, value, ttlMs, holding));
  }

  add(key: string, field: string, maxFields: number, ttlMs: number, holding?: Holding): Promise<boolean> {
    return this.#change((store) => store.add(key, field, maxFields, ttlMs, holding));
  }

  remove(key: string, field?: string): Promise<void> {
    return this.#use((store) => store.remove(key, field));
  }

  async #use<T>(operation: (connection: BackendConnection) => Promise<T>): Promise<T> {
    const connection = await this.#connection.acquire();
    try {
      return await operation(connection);
    } finally {
      await this.#connection.release();
    }
  }

  /** A change that has failed may still have been made, in part. */
  async #change<T>(operation: (connection: BackendConnection) => Promise<T>): Promise<T> {
    try {
      return await this.#use(operation);
    } catch (error) {
      this.noteDivergence();
      throw error;
    }
  }

  /** Never rejects. */
  async #restoreIfEmptied(): Promise<void> {
    const store = this.#open;
    // A reload that has failed is already being tried again.
    if (!store || this.#failedReloads > 0) return;
    const isMissing = async (canary: Canary): Promise<boolean> => {
      const place = canary();
      if (!place || (await store.get(...place)) !== undefined) return false;
      // The field may just have been removed on purpose, and then the canary names another once that is heard.
      await store.caughtUp();
      return isDeepStrictEqual(canary(), place);
    };
    // The backend logs an outage, and a reload follows it.
    const missing = await Promise.all(this.#canaries.map(isMissing)).catch(() => [false]);
    if (!missing.includes(true)) return;
    this.#log.warn({}, 'The backend has lost its records, as after FLUSHALL. Writing back what is known.');
    // Once this replica has written back, the others no longer see that anything was lost.
    this.noteDivergence();
    await this.reload();
  }

  #receive(text: string): void {
    try {
      const { v, from, topic, payload, receipt } = JSON.parse(text) as Message;
      if (v !== MESSAGE_VERSION || from === this.#id) return;
      this.#receivers.get(topic)?.(payload as never);
      // An ack that cannot be sent counts as a divergence, which the next reload mends.
      if (receipt !== undefined) this.#sendAck(receipt).catch(() => {});
    } catch (err) {
      this.#log.warn({ err }, 'Ignored a message on the backend channel. Let only mcp-mount publish there.');
    }
  }
}
