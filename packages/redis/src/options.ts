import type { Cluster, Redis } from 'ioredis';
import { checkOptionNames, readBackendOptions, type BackendOptions, type BackendSettings } from '#core';

interface CommonOptions extends BackendOptions {
  /** Starts every key and channel, so that deployments can share one Redis. Default: `'mcp-mount'`. */
  prefix?: string;
  /** Runs tasks on a Redis that may evict them, which is otherwise refused at start. Default: `false`. */
  allowEviction?: boolean;
}

interface UrlOptions extends CommonOptions {
  /** `redis://user:password@host:port/db`, the same with `rediss://` for TLS, or the path of a Unix socket. */
  url: string;
  client?: undefined;
}

interface ClientOptions extends CommonOptions {
  /**
   * The app's own ioredis client, for Sentinel, Cluster or any other setting. Connections are opened
   * with its settings. The client itself is never used, changed or closed.
   */
  client: Redis | Cluster;
  url?: undefined;
}

/** Which Redis to use: give `url` or `client`. */
export type RedisOptions = UrlOptions | ClientOptions;

/** The options of `redisTasks`. */
export type RedisTasksOptions = RedisOptions;

export interface RedisSettings extends BackendSettings {
  readonly allowEviction: boolean;
}

const OPTIONS = ['url', 'client', 'prefix', 'worker', 'lockMs', 'maxBytesPerCaller', 'allowEviction'];
const USAGE = "Give either url, such as 'redis://127.0.0.1:6379', or client, an ioredis Redis or Cluster.";

/** No message quotes the URL, since a malformed one may have its password anywhere. */
export function readOptions(caller: string, options: RedisOptions): RedisSettings {
  const { url, client, prefix, allowEviction = false } = options ?? {};
  if ((url === undefined) === (client === undefined)) {
    const problem = url === undefined ? 'neither url nor client' : 'both url and client';
    throw new TypeError(`${caller} got ${problem}. ${USAGE}`);
  }
  if (client !== undefined && typeof client?.isCluster !== 'boolean') {
    throw new TypeError(`The client of ${caller} is not from ioredis. ${USAGE}`);
  }
  if (url !== undefined && !isRedisUrl(url)) {
    throw new TypeError(
      `The url of ${caller} is not a Redis URL. Write redis://user:password@host:port/db, or rediss:// for ` +
        'TLS, and pass the password through encodeURIComponent.',
    );
  }
  if (prefix !== undefined && (typeof prefix !== 'string' || prefix === '')) {
    throw new TypeError(`The prefix of ${caller} must be a string that is not empty.`);
  }
  if (typeof allowEviction !== 'boolean')
    throw new TypeError(`The allowEviction of ${caller} must be true or false.`);
  checkOptionNames(caller, options, OPTIONS);
  return { ...readBackendOptions(caller, options), allowEviction };
}

function isRedisUrl(url: string): boolean {
  try {
    if (/^\/[^/]/.test(url)) return true;
    const { protocol, username, password, hostname, pathname, search, hash } = new URL(url);
    decodeURIComponent(username + password);
    // A raw `/`, `?` or `#` in a password ends the host early, and leaves the real one further on.
    const endsWell = /^(\/\d*)?$/.test(pathname) && !search.includes('@') && hash === '';
    return /^rediss?:$/.test(protocol) && hostname !== '' && endsWell;
  } catch {
    return false;
  }
}
