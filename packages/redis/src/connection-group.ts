import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster, Redis, RedisOptions as ClientSettings } from 'ioredis';
import type { BackendUser } from '#core';
import { watchArrivals } from './arrivals.js';
import { OPERATION_MS, sendingMs, withDeadline } from './deadline.js';
import { isRefusal, reasonOf, redisUnavailable } from './failures.js';
import { CONNECT_MS, isCluster, type Client, type Target } from './target.js';

/** Finds a connection that died in silence or whose node was demoted, and keeps an idle one from being closed. */
const HEARTBEAT_MS = 5000;
const LOADING_POLL_MS = 100;
/** A full Redis refuses every write, so each kind of refusal is logged only this often. */
const WARNING_INTERVAL_MS = 60_000;

/** ioredis would reconnect unseen and send old commands late. A group ends instead, and is replaced whole. */
const NO_RECONNECTION: ClientSettings = {
  retryStrategy: null,
  sentinelRetryStrategy: () => null,
  reconnectOnError: null,
  maxRetriesPerRequest: null,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 100,
  // That check needs INFO, which many users may not run. `#checkMaster` does its work.
  enableReadyCheck: false,
  protocol: 2,
  replyMapping: 'legacy',
};

/** BullMQ copies its client for the connection on which it waits, and that one has to reconnect by itself. */
const COPY_RECONNECTS: ClientSettings = {
  ...NO_RECONNECTION,
  retryStrategy: () => 500,
  sentinelRetryStrategy: () => 500,
};

/** Why an operation may take longer than others. */
interface Allowance {
  /** The size of what it sends. */
  readonly bytes?: number;
  /** How long it asks Redis to wait. */
  readonly blockMs?: number;
}

/** All replicas publish and listen on the node that owns the channel's slot, which puts messages in one order. */
async function busNode(cluster: Cluster, channel: string): Promise<Redis> {
  const owner = cluster.slots[await cluster.cluster('KEYSLOT', channel)]?.[0];
  const node = cluster.nodes('master').find(({ options }) => `${options.host}:${options.port}` === owner);
  if (!node) throw new Error("no node of the cluster serves the channel's slot");
  return node;
}

/** One node of a cluster would serve some keys and refuse the rest. A Redis that is in none refuses to say. */
async function soleNode(redis: Redis): Promise<Redis> {
  const info = await redis.cluster('INFO').catch(() => '');
  if (Number(/cluster_size:(\d+)/.exec(info)?.[1]) > 1) {
    throw new Error('it is one node of a Redis Cluster, which needs { client: new Cluster([...]) }');
  }
  return redis;
}

/**
 * Connections to Redis that open together and end together, under one heartbeat and one rule for deadlines.
 * While a group lasts, no message is missed, and all its connections lead to the same master.
 */
export class ConnectionGroup {
  /** Resolves with the reason when the group has ended. */
  readonly ended: Promise<unknown>;
  readonly store: Client;
  readonly #target: Target;
  readonly #channel: string;
  readonly #user: BackendUser;
  /** Each client, and when it last received anything. */
  readonly #clients = new Map<Client, () => number>();
  readonly #added: Client[] = [];
  readonly #cleanUps: (() => Promise<void>)[] = [];
  readonly #warnedAt = new Map<string, number>();
  #publisher!: Redis;
  #subscriber!: Redis;
  #heartbeat: NodeJS.Timeout | undefined;
  #resolveEnded!: (reason: unknown) => void;
  #hasEnded = false;
  #unansweredBytes = 0;
  #lastPing: Promise<void> = Promise.resolve();
  #isPingWaiting = false;

  constructor(target: Target, channel: string, user: BackendUser) {
    this.#target = target;
    this.#user = user;
    this.#channel = channel;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    this.store = target.createClient(NO_RECONNECTION);
  }

  /** Resolves once a master is ready and messages are being received. If it rejects, end the group. */
  async open(): Promise<void> {
    const store = await this.#connect(this.store);
    const node = await this.setUp(isCluster(store) ? busNode(store, this.#channel) : soleNode(store));
    this.#publisher = isCluster(store) ? await this.#connect(node.duplicate(NO_RECONNECTION)) : store;
    await this.setUp(this.#awaitMaster(), CONNECT_MS);
    this.#subscriber = await this.#connect(node.duplicate(NO_RECONNECTION));
    this.#subscriber.on('message', (_channel: string, message: string) => {
      if (!this.#hasEnded) this.#user.onMessage(message);
    });
    await this.setUp(this.#subscriber.subscribe(this.#channel));
    this.#heartbeat = setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Opens a further connection, for a queue. The copies that are made of its client end with the group too. */
  async addClient(): Promise<Client> {
    const client = await this.#connect(this.#target.createClient(COPY_RECONNECTS));
    this.#added.push(client);
    const duplicate = client.duplicate.bind(client) as (...args: unknown[]) => Client;
    return Object.assign(client, { duplicate: (...args: unknown[]) => this.#adopt(duplicate(...args)) });
  }

  /** For what has connections or timers of its own. */
  onEnd(cleanUp: () => Promise<void>): void {
    this.#cleanUps.push(cleanUp);
  }

  /** Awaits a step of the opening, and gives its failure the words of a failed start. */
  async setUp<T>(step: Promise<T>, ms?: number): Promise<T> {
    try {
      const result = await withDeadline(step, ms);
      if (this.#hasEnded) throw await this.ended;
      return result;
    } catch (error) {
      throw this.#target.unusable(error);
    }
  }

  /** Runs an operation of this client. The first to time out ends the group, so that no more pile up. */
  async watch<T>(
    client: Client,
    operation: () => Promise<T>,
    { bytes = 0, blockMs = 0 }: Allowance = {},
  ): Promise<T> {
    if (this.#hasEnded) throw redisUnavailable(await this.ended);
    // The connections share one network, so what is under way on any of them can delay this.
    this.#unansweredBytes += bytes;
    const ms = OPERATION_MS + blockMs + sendingMs(this.#unansweredBytes);
    try {
      return await withDeadline(operation(), ms, this.#clients.get(client));
    } catch (error) {
      if (isRefusal(error)) this.#warnOfRefusal(reasonOf(error));
      else this.end(error);
      throw redisUnavailable(error);
    } finally {
      this.#unansweredBytes -= bytes;
    }
  }

  async publish(message: string): Promise<void> {
    const publish = (): Promise<number> => this.#publisher.publish(this.#channel, message);
    await this.watch(this.#publisher, publish, { bytes: Buffer.byteLength(message) });
  }

  /** The answer to a ping follows every message published before it. Callers share the next one to be sent. */
  caughtUp(): Promise<void> {
    if (!this.#isPingWaiting) {
      this.#isPingWaiting = true;
      this.#lastPing = this.#lastPing.then(() => {
        this.#isPingWaiting = false;
        return this.#ping(this.#subscriber);
      });
    }
    return this.#lastPing;
  }

  end(reason?: unknown): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    clearInterval(this.#heartbeat);
    for (const cleanUp of this.#cleanUps) cleanUp().catch(() => {});
    for (const client of this.#clients.keys()) client.disconnect();
    this.#resolveEnded(reason);
  }

  async #connect<Kind extends Client>(client: Kind): Promise<Kind> {
    if (this.#hasEnded) throw this.#target.unusable(new Error('the connection closed'));
    this.#clients.set(client, watchArrivals(client));
    await this.#target.connect(client);
    client.on('error', (error: unknown) => this.end(error));
    client.on('close', () => this.end(new Error('the connection closed')));
    return client;
  }

  /** If BullMQ 6 is mending its copy when its worker closes, it connects that copy again, and never closes it. */
  #adopt(copy: Client): Client {
    this.onEnd(async () => copy.disconnect());
    copy.on('error', () => {});
    copy.on('connecting', () => {
      if (this.#hasEnded) copy.disconnect();
    });
    return copy;
  }

  /** A write that changes nothing. A replica refuses it, and a full master does not. ROLE is often forbidden. */
  async #checkMaster(): Promise<void> {
    await this.#publisher.hdel(this.#channel, '').catch((error: unknown) => {
      // Other refusals are left to the operations that they concern.
      if (!isRefusal(error) || reasonOf(error).startsWith('NOAUTH')) throw error;
    });
  }

  /** A Redis that has just started may still be reading its data from disk. */
  async #awaitMaster(): Promise<void> {
    for (;;) {
      try {
        return await this.#checkMaster();
      } catch (error) {
        if (!reasonOf(error).startsWith('LOADING')) throw error;
        await delay(LOADING_POLL_MS);
      }
    }
  }

  #warnOfRefusal(reason: string): void {
    const kind = reason.split(' ', 1)[0]!;
    const now = performance.now();
    if (now - (this.#warnedAt.get(kind) ?? -Infinity) < WARNING_INTERVAL_MS) return;
    this.#warnedAt.set(kind, now);
    this.#user.log.warn({ reason }, 'Redis refused a command.');
  }

  async #ping(client: Client): Promise<void> {
    await this.watch(client, () => client.ping()).catch(() => {});
  }

  #beat(): void {
    this.watch(this.#publisher, () => this.#checkMaster()).catch(() => {});
    void this.caughtUp();
    // A Cluster would send the ping to any of its nodes, and replaces closed sockets by itself.
    if (!isCluster(this.store)) for (const client of this.#added) void this.#ping(client);
  }
}
