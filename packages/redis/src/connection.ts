import type { BackendConnection, BackendUser, Queue } from '#core';
import { Reconnector, type Session } from '#core/remote';
import { RedisClients } from './clients.js';
import { refusalOf } from './failures.js';
import { loadBullMq, RedisQueue } from './queue.js';
import { RedisRecords } from './records.js';
import { checkPermissions, evictionPolicy, QUEUE_COMMANDS, STORE_COMMANDS } from './requirements.js';
import type { Target } from './target.js';

/** One server's records, channel and queues. */
export class RedisConnection extends RedisRecords implements BackendConnection {
  readonly #target: Target;
  readonly #namespace: string;
  readonly #channel: string;
  readonly #redis: Reconnector<RedisClients>;
  /** By the prefix of their keys. */
  readonly #queues = new Map<string, RedisQueue>();

  constructor(target: Target, user: BackendUser) {
    const namespace = target.namespace(user.serverName);
    super(
      (command, bytes) => this.#redis.run((clients) => clients.watch(command(clients.store), bytes)),
      namespace,
      target.settings.maxBytesPerCaller,
    );
    this.#target = target;
    this.#namespace = namespace;
    // Unlike keys, channels are common to all the databases of a Redis.
    this.#channel = `${namespace}bus:${target.db}`;
    this.#redis = new Reconnector(
      {
        name: 'Redis',
        address: target.address,
        connect: (session) => this.#connect(session, user),
        check: (clients) => clients.check(),
        refusalOf,
        onRecovered: () => user.onRecovered(),
      },
      user.log,
    );
  }

  open(): Promise<void> {
    return this.#redis.open();
  }

  async openQueue(name: string): Promise<Queue> {
    const { caller, settings } = this.#target;
    const prefix = `${this.#namespace}{${name}}`;
    const queue = new RedisQueue(await loadBullMq(caller), this.#redis, prefix, settings);
    const { clients } = this.#redis;
    await clients.setUp(
      checkPermissions(clients.store, QUEUE_COMMANDS, `${prefix}:queue:meta`, this.#channel),
    );
    const policy = settings.allowEviction ? undefined : await clients.setUp(evictionPolicy(clients.store));
    if (policy) {
      throw new Error(
        `Redis has a maxmemory and the maxmemory-policy ${policy}, so it may evict work that was accepted. ` +
          `Set the policy to noeviction, or give ${caller} allowEviction: true.`,
      );
    }
    await queue.open(clients);
    this.#queues.set(prefix, queue);
    return queue;
  }

  publish(message: string): Promise<void> {
    return this.#redis.run((clients) => clients.publish(message));
  }

  caughtUp(): Promise<void> | undefined {
    return this.#redis.isDown ? undefined : this.#redis.run((clients) => clients.caughtUp()).catch(() => {});
  }

  async close(): Promise<void> {
    for (const queue of this.#queues.values()) queue.stop();
    this.#redis.close();
  }

  async #connect(session: Session, user: BackendUser): Promise<RedisClients> {
    const clients = new RedisClients(this.#target, this.#channel, session);
    await clients.open({
      onMessage: (message) => user.onMessage(message),
      onJobs: (prefix) => this.#queues.get(prefix)?.wake(),
    });
    await clients.setUp(
      checkPermissions(clients.store, STORE_COMMANDS, `${this.#namespace}secrets`, this.#channel),
    );
    for (const queue of this.#queues.values()) await queue.open(clients);
    return clients;
  }
}
