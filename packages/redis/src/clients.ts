import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster, Redis } from 'ioredis';
import { batched, CONNECT_MS, deadlineMs, Line, reasonOf, type Session } from '#core/remote';
import { refusalOf } from './failures.js';
import { isCluster, NO_RECONNECTION, type Client, type Target } from './target.js';

const LOADING_POLL_MS = 100;

interface Receiver {
  onMessage(message: string): void;
  onJobs(queue: string): void;
}

/** All replicas publish and listen on the node that serves the channel as a key, which puts messages in one order. */
function busNode(cluster: Cluster, channel: string): Promise<Redis> {
  const answers = cluster.nodes('master').map((node) => node.hlen(channel).then(() => node));
  return Promise.any(answers).catch(({ errors }: AggregateError) => {
    const reasons = errors.map(reasonOf).filter((reason) => !reason.startsWith('MOVED'));
    throw new Error(reasons[0] ?? "no node of the cluster serves the channel's slot");
  });
}

/** One node of a cluster would serve some keys and refuse the rest. A Redis that is in none refuses to say. */
async function soleNode(redis: Redis): Promise<Redis> {
  const info = await redis.cluster('INFO').catch(() => '');
  if (Number(/cluster_size:(\d+)/.exec(info)?.[1]) > 1) {
    throw new Error('it is one node of a Redis Cluster, which needs { client: new Cluster([...]) }');
  }
  return redis;
}

/** The connections of one session. They all lead to the same master. */
export class RedisClients {
  readonly session: Session;
  readonly store: Client;
  /** The answer to a ping follows every message published before it. Callers share the next one to be sent. */
  readonly caughtUp: () => Promise<void> = batched<void>(() =>
    this.watch(this.#subscriber.ping()).then(() => []),
  );
  readonly #target: Target;
  readonly #channel: string;
  /** One for all the connections, since they share a network. */
  readonly #line: Line;
  #publisher!: Redis;
  #subscriber!: Redis;

  constructor(target: Target, channel: string, session: Session) {
    this.session = session;
    this.store = target.createClient();
    this.#target = target;
    this.#channel = channel;
    this.#line = new Line(session);
  }

  /** Resolves once a master is ready and messages are being received. */
  async open(receiver: Receiver): Promise<void> {
    const store = await this.#connect(this.store);
    const node = await this.setUp(isCluster(store) ? busNode(store, this.#channel) : soleNode(store));
    this.#publisher = isCluster(store) ? await this.#connect(node.duplicate(NO_RECONNECTION)) : store;
    await this.setUp(this.#awaitMaster(), CONNECT_MS);
    this.#subscriber = await this.#connect(node.duplicate(NO_RECONNECTION));
    this.#subscriber.on('message', (channel: string, message: string) => {
      if (this.session.hasEnded) return;
      if (channel === this.#channel) receiver.onMessage(message);
      else receiver.onJobs(message);
    });
    await this.setUp(this.#subscriber.subscribe(this.#channel, this.#jobsChannel));
  }

  /** Awaits a step of the opening, and gives its failure the words of a failed start. */
  setUp<T>(step: Promise<T>, ms?: number): Promise<T> {
    return this.#line.watch(step, ms).catch((error: unknown) => {
      throw this.#target.unusable(error);
    });
  }

  /** Gives an operation its deadline. `bytes` is the size of what a large one moves. */
  watch<T>(operation: Promise<T>, bytes?: number): Promise<T> {
    return this.#line.watch(operation, deadlineMs(bytes));
  }

  async publish(message: string): Promise<void> {
    await this.watch(this.#publisher.publish(this.#channel, message), Buffer.byteLength(message));
  }

  /** Wakes the workers of a queue. They also look by themselves, so a notice may be lost. */
  announceJobs(queue: string): void {
    this.#publisher.publish(this.#jobsChannel, queue).catch(() => {});
  }

  check(): Promise<unknown> {
    return Promise.all([this.watch(this.#checkMaster()), this.caughtUp()]);
  }

  get #jobsChannel(): string {
    return `${this.#channel}:jobs`;
  }

  async #connect<Kind extends Client>(client: Kind): Promise<Kind> {
    const { session } = this;
    // Only this event says why a connection has failed, and `connect()` succeeds when the database does not exist.
    client.on('error', (error: Error & { lastNodeError?: Error }) =>
      session.end(error.lastNodeError ?? error),
    );
    // For a cluster that is down, `connect()` never settles.
    client.on('end', () => setImmediate(() => session.end(new Error('it is not ready to serve'))));
    const connected = client.connect();
    session.onEnd(() => client.disconnect());
    await this.setUp(connected, CONNECT_MS);
    client.on('close', () => session.end(new Error('the connection closed')));
    return client;
  }

  /** A write that changes nothing. A replica refuses it, and a full master does not. ROLE is often forbidden. */
  async #checkMaster(): Promise<void> {
    await this.#publisher.hdel(this.#channel, '').catch((error: unknown) => {
      // Other refusals are left to the operations that they concern.
      if (!refusalOf(error) || reasonOf(error).startsWith('NOAUTH')) throw error;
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
}
