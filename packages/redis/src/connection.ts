import { backOff, type BackendConnection, type BackendUser, type Queue } from '#core';
import { ConnectionGroup } from './connection-group.js';
import { reasonOf, redisUnavailable } from './failures.js';
import { loadBullMq } from './queue/bullmq.js';
import { RedisQueue } from './queue/queue.js';
import { RedisRecords } from './records.js';
import { checkPermissions, evictionPolicy, QUEUE_COMMANDS, STORE_COMMANDS } from './requirements.js';
import type { Target } from './target.js';

/** One server's records, channel and queues. It reconnects, and until then every operation fails at once. */
export class RedisConnection extends RedisRecords implements BackendConnection {
  readonly #target: Target;
  readonly #user: BackendUser;
  readonly #namespace: string;
  readonly #channel: string;
  readonly #queues: RedisQueue[] = [];
  readonly #closing = new AbortController();
  #group!: ConnectionGroup;
  /** Why the group ended, until another has opened. */
  #outage: unknown;

  constructor(target: Target, user: BackendUser) {
    const namespace = target.namespace(user.serverName);
    super(
      async (command, bytes) => {
        const group = this.#workingGroup();
        return group.watch(group.store, () => command(group.store), { bytes });
      },
      namespace,
      target.settings.maxBytesPerCaller,
    );
    this.#target = target;
    this.#user = user;
    this.#namespace = namespace;
    // Unlike keys, channels are common to all the databases of a Redis.
    this.#channel = `${namespace}bus:${target.db}`;
  }

  async open(): Promise<void> {
    const group = (this.#group = new ConnectionGroup(this.#target, this.#channel, this.#user));
    try {
      await group.open();
      await group.setUp(
        checkPermissions(group.store, STORE_COMMANDS, `${this.#namespace}secrets`, this.#channel),
      );
      for (const queue of this.#queues) await queue.join(group);
    } catch (error) {
      group.end(error);
      throw error;
    }
    this.#outage = undefined;
    void group.ended.then((reason) => this.#reopen(reason));
  }

  async openQueue(name: string): Promise<Queue> {
    const { caller, settings } = this.#target;
    const prefix = `${this.#namespace}{${name}}`;
    const queue = new RedisQueue(await loadBullMq(caller), prefix, settings);
    const group = this.#workingGroup();
    await group.setUp(checkPermissions(group.store, QUEUE_COMMANDS, `${prefix}:queue:meta`, this.#channel));
    const policy = settings.allowEviction ? undefined : await group.setUp(evictionPolicy(group.store));
    if (policy) {
      throw new Error(
        `Redis has a maxmemory and the maxmemory-policy ${policy}, so it may evict work that was accepted. ` +
          `Set the policy to noeviction, or give ${caller} allowEviction: true.`,
      );
    }
    await queue.join(group);
    this.#queues.push(queue);
    return queue;
  }

  async publish(message: string): Promise<void> {
    return this.#workingGroup().publish(message);
  }

  caughtUp(): Promise<void> | undefined {
    return this.#outage ? undefined : this.#group.caughtUp();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#group.end(new Error('the server has closed'));
  }

  #workingGroup(): ConnectionGroup {
    if (this.#outage) throw redisUnavailable(this.#outage);
    return this.#group;
  }

  async #reopen(reason: unknown): Promise<void> {
    const { log } = this.#user;
    const { address } = this.#target;
    const { signal } = this.#closing;
    this.#outage = reason;
    if (signal.aborted) return;
    log.warn(
      { address, reason: reasonOf(reason) },
      'Lost the connection to Redis. Requests that need it fail until it is back.',
    );
    for (let failures = 1; this.#outage; failures++) {
      await backOff(failures, signal);
      if (signal.aborted) return;
      await this.open().catch((error: unknown) => (this.#outage = error));
    }
    log.info({ address }, 'The connection to Redis is back.');
    this.#user.onRecovered();
  }
}
