import { isDeepStrictEqual } from 'node:util';
import { backOffMs } from '../support/backoff.js';
import { randomId } from '../support/digest.js';
import type { Logger } from '../support/logger.js';
import { SharedResource } from '../support/shared-resource.js';
import { CONNECT, type Backend, type BackendConnection } from './backend.js';
import { MemoryBackend } from './memory-backend.js';
import type { Queue } from './queue.js';
import { Roster } from './roster.js';
import { NoRoomError, type Counter, type Fields, type Ownership, type Store, type Update } from './store.js';

/** A replica ignores versions and topics that it does not know. */
const MESSAGE_VERSION = 1;
const HEARTBEAT_MS = 5000;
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

/** Names a field that the store has unless it has been emptied, or gives `undefined` while there is none. */
type Canary = () => readonly [key: string, field: string] | undefined;

/** What this server shares with its other replicas: their store, and named topics on their bus. */
export class Replicas implements Store {
  /** Whether what is stored ends with this process. */
  readonly isInMemory: boolean;
  /** Names this replica, for as long as its server exists. */
  readonly id: string = randomId();
  readonly #log: Logger;
  readonly #connection: SharedResource<BackendConnection>;
  readonly #receivers = new Map<string, (payload: never, from: string) => void>();
  /** The queues of the open connection, by name. */
  readonly #queues = new Map<string, Promise<Queue>>();
  readonly #reloaders: (() => Promise<void>)[] = [];
  readonly #canaries: Canary[] = [];
  readonly #askAllToReload: Broadcast<null>;
  readonly #sendReceipt: Broadcast<string>;
  readonly #roster: Roster = new Roster(this, this.id, () => {
    this.noteDivergence();
    void this.reload();
  });
  #open: BackendConnection | undefined;
  #heartbeat: NodeJS.Timeout | undefined;
  #retry: NodeJS.Timeout | undefined;
  #failedReloads = 0;
  #hasDiverged = false;

  constructor(backend: Backend, serverName: string, log: Logger) {
    this.isInMemory = backend instanceof MemoryBackend;
    this.#log = log;
    const onMessage = (text: string): void => this.#receive(text);
    const onRecovered = (): void => void this.reload();
    this.#connection = new SharedResource(
      async () => (this.#open = await backend[CONNECT]({ serverName, log, onMessage, onRecovered })),
      (connection) => {
        this.#open = undefined;
        this.#queues.clear();
        return connection.close();
      },
    );
    this.#askAllToReload = this.topic('reload', onRecovered);
    this.#sendReceipt = this.topic('receipt', (receipt: string, from) => this.#roster.receive(receipt, from));
    this.onRecovered(() => this.#renew());
  }

  /** Whether it is certain that no other replica shares the backend. */
  get isAlone(): boolean {
    return this.#open?.isAlone?.() ?? this.isInMemory;
  }

  /** Holds the connection open. Without that, each operation connects for itself. */
  async connect(): Promise<void> {
    await this.#connection.acquire();
    if (this.isInMemory) return;
    const beat = (): void => void Promise.all([this.#renew(), this.#restoreIfEmptied()]);
    this.#heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    // This comes before the shared state is loaded, so a sender who does not wait for us has already stored its change.
    await this.#renew();
  }

  async disconnect(): Promise<void> {
    if (this.#heartbeat) {
      clearInterval(this.#heartbeat);
      this.#heartbeat = undefined;
      // If the store was emptied since the last heartbeat, this process may hold the only copy.
      await this.waitBriefly(Promise.all([this.#restoreIfEmptied(), this.#roster.leave()]));
    }
    await this.#connection.release();
  }

  /** `receive` gets what other replicas send, with the sender's `id`. */
  topic<Payload>(topic: string, receive: (payload: Payload, from: string) => void): Broadcast<Payload> {
    this.#receivers.set(topic, receive);
    return (payload, options) =>
      this.#change((connection) => {
        const send = (receipt?: string): Promise<void> => {
          const message: Message = { v: MESSAGE_VERSION, from: this.id, topic, payload, receipt };
          return connection.publish(JSON.stringify(message));
        };
        return options?.confirm ? this.#roster.confirm(send) : send();
      });
  }

  /** The queue works until the server closes, so this is for a server that has started. */
  openQueue(name: string): Promise<Queue> {
    return this.withQueue(name, async (queue) => queue);
  }

  /** Holds the connection open while `work` runs, so this also serves a server that has not started. */
  withQueue<T>(name: string, work: (queue: Queue) => Promise<T>): Promise<T> {
    return this.#use(async (connection) => {
      const opening = this.#queues.get(name) ?? connection.openQueue(name);
      this.#queues.set(name, opening);
      const queue = await opening.catch((error: unknown) => {
        this.#queues.delete(name);
        throw error;
      });
      return work(queue);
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
      const pauseMs = backOffMs(++this.#failedReloads, LONGEST_RETRY_MS);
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
  waitBriefly(work: Promise<unknown>): Promise<void> {
    if (!this.#open) return work.then(() => {});
    return new Promise((resolve) => {
      // After a stall of this process, timers run before the answers that came meanwhile are read.
      const timer = setTimeout(() => setImmediate(resolve), BRIEF_WAIT_MS);
      void work.then(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }

  read(key: string): Promise<Fields> {
    return this.#use((store) => store.read(key));
  }

  get(key: string, field: string): Promise<string | undefined> {
    return this.#use((store) => store.get(key, field));
  }

  update(key: string, update: Update): Promise<boolean> {
    return this.#use((store) => store.update(key, update));
  }

  increment(key: string, ttlMs: number): Promise<Counter> {
    return this.#use((store) => store.increment(key, ttlMs));
  }

  async write(
    key: string,
    field: string,
    value: string,
    ttlMs?: number,
    ownership?: Ownership,
  ): Promise<void> {
    await this.#change((store) => store.update(key, { ...ownership, set: { [field]: value }, ttlMs }));
  }

  /** Writes the field unless it exists, and gives the value that it then has. */
  async claim(
    key: string,
    field: string,
    value: string,
    ttlMs?: number,
    ownership?: Ownership,
  ): Promise<string> {
    const update = { ...ownership, when: { [field]: null }, set: { [field]: value }, ttlMs };
    for (;;) {
      const winner = (await this.update(key, update)) ? value : await this.get(key, field);
      if (winner !== undefined) return winner;
    }
  }

  /** Adds a field without a value, unless that would make more than `maxFields`. Says whether it is there. */
  add(key: string, field: string, maxFields: number, ttlMs: number, ownership?: Ownership): Promise<boolean> {
    return this.#change((store) =>
      store.update(key, { ...ownership, set: { [field]: '' }, maxFields, ttlMs }),
    );
  }

  /** Removes one field, or the whole record. */
  async remove(key: string, field?: string): Promise<void> {
    await this.update(key, field === undefined ? { set: {}, clear: true } : { set: { [field]: null } });
  }

  /** Keeps a started server in the roster. Never rejects. */
  async #renew(): Promise<void> {
    if (this.#heartbeat) await this.#roster.join();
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
      if (!(error instanceof NoRoomError)) this.noteDivergence();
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
      if (v !== MESSAGE_VERSION || from === this.id) return;
      this.#receivers.get(topic)?.(payload as never, from);
      // A receipt that cannot be sent counts as a divergence, which the next reload mends.
      if (receipt !== undefined) this.#sendReceipt(receipt).catch(() => {});
    } catch (err) {
      this.#log.warn({ err }, 'Ignored a message on the backend channel. Let only mcp-mount publish there.');
    }
  }
}
