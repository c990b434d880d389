import { postgresBackend } from 'mcp-mount/postgres';
import { redisBackend } from 'mcp-mount/redis';

/** The shared backend that the scheme of `url` names. In its place, a `pool` is of Postgres and a `client` of Redis. */
export function backendAt(options) {
  return options.pool || options.url?.startsWith('postgres')
    ? postgresBackend(options)
    : redisBackend(options);
}
