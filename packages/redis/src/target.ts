import { Redis, type Cluster, type RedisOptions as ClientSettings } from 'ioredis';
import { reasonOf } from '#core/remote';
import { readOptions, type RedisOptions, type RedisSettings } from './options.js';

export type Client = Redis | Cluster;

/** Changes only with a migration of the stored keys. */
const FORMAT_VERSION = 'v1';

/** ioredis would reconnect unseen and send old commands late. A session ends instead, and is replaced whole. */
export const NO_RECONNECTION: ClientSettings = {
  retryStrategy: null,
  sentinelRetryStrategy: () => null,
  reconnectOnError: null,
  maxRetriesPerRequest: null,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 100,
  // That check needs INFO, which many users may not run. Our own check for a master does its work.
  enableReadyCheck: false,
  protocol: 2,
  replyMapping: 'legacy',
};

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

  /** A new client that has not connected. It adds no `keyPrefix`, which `namespace` includes, and reads from masters. */
  createClient(): Client {
    const source = this.#source;
    const own = { keyPrefix: '', lazyConnect: true };
    if (!isCluster(source)) return source.duplicate({ ...NO_RECONNECTION, ...own });
    return source.duplicate([], {
      ...own,
      clusterRetryStrategy: null,
      clusterNodeRetryStrategy: null,
      scaleReads: 'master',
      enableOfflineQueue: true,
      redisOptions: { ...source.options.redisOptions, ...NO_RECONNECTION, ...own },
    });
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
