import { Redis, type Cluster, type RedisOptions as ClientSettings } from 'ioredis';
import { withDeadline } from './deadline.js';
import { reasonOf } from './failures.js';
import { readOptions, type RedisOptions, type RedisSettings } from './options.js';

export type Client = Redis | Cluster;

/** Changes only with a migration of the stored keys. */
const FORMAT_VERSION = 'v1';
export const CONNECT_MS = 5000;

export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** The Redis that the options name: makes connections to it, and names the keys in it. */
export class Target {
  /** Where it is, without credentials. */
  readonly address: string;
  /** The number of the database. */
  readonly db: number;
  /** The function that errors name. */
  readonly caller: string;
  readonly settings: RedisSettings;
  readonly #source: Client;
  readonly #prefix: string;

  constructor(caller: string, options: RedisOptions) {
    this.settings = readOptions(caller, options);
    const { prefix = 'mcp-mount' } = options;
    const source = options.client ?? new Redis(options.url, { lazyConnect: true });
    this.caller = caller;
    this.#source = source;
    this.#prefix = (source.options.keyPrefix ?? '') + (prefix.endsWith(':') ? prefix : `${prefix}:`);
    this.address = addressOf(source);
    this.db = isCluster(source) ? 0 : Number(source.options.db ?? 0);
  }

  /** What one server's keys start with. Its name is escaped, so it holds no separator and no hash tag. */
  namespace(serverName: string): string {
    return `${this.#prefix}${FORMAT_VERSION}:${encodeURIComponent(serverName)}:`;
  }

  /**
   * A new client that has not connected yet. It adds no `keyPrefix`, which `namespace` includes, and in a
   * cluster it reads from masters. A `retryStrategy` of `null` holds for a cluster as a whole too.
   */
  createClient(settings: ClientSettings = {}): Client {
    const source = this.#source;
    const own = { keyPrefix: '', lazyConnect: true };
    if (!isCluster(source)) return source.duplicate({ ...settings, ...own });
    return source.duplicate([], {
      ...own,
      ...(settings.retryStrategy === null && { clusterRetryStrategy: null, clusterNodeRetryStrategy: null }),
      scaleReads: 'master',
      enableOfflineQueue: true,
      redisOptions: { ...source.options.redisOptions, ...settings, ...own },
    });
  }

  /** Connects a new client, or closes it and throws an error that is fit for start-up. */
  async connect(client: Client): Promise<void> {
    // `connect()` says only that the connection closed, and it succeeds when the database does not exist.
    const errors: unknown[] = [];
    const collect = (error: unknown): number => errors.push(error);
    client.on('error', collect);
    const ready = new Promise((resolve, reject) => {
      client.connect().then(resolve, reject);
      // For a cluster that is down, `connect()` never settles.
      client.once('end', () => setImmediate(reject, new Error('it is not ready to serve')));
    });
    await withDeadline(ready, CONNECT_MS).catch(collect);
    if (errors.length === 0) return void client.off('error', collect);
    client.disconnect();
    throw this.unusable(errors[0]);
  }

  /** The error for a Redis that cannot be reached, or that refuses what start-up asks of it. */
  unusable(error: unknown): Error {
    return new Error(
      `${this.caller} could not use Redis at ${this.address}: ${reasonOf(error)}. ` +
        'Check that Redis is running, and the address and credentials that you gave.',
    );
  }
}

function addressOf(client: Client): string {
  if (isCluster(client)) return "the cluster's startup nodes";
  const { sentinels, name, path, host, port } = client.options;
  return sentinels ? `the Sentinel master "${name}"` : (path ?? `${host}:${port}`);
}
