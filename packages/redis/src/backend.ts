import { CONNECT, type Backend } from '#core';
import { RedisConnection } from './connection.js';
import type { RedisOptions } from './options.js';
import { Target } from './target.js';

function backendOn(target: Target): Backend {
  return {
    async [CONNECT](user) {
      const connection = new RedisConnection(target, user);
      await connection.open();
      return connection;
    },
  };
}

/**
 * Makes one server of all the replicas that have the same `name` and use this Redis. Its tasks need `bullmq`.
 * It connects when the server starts, which fails if Redis cannot be reached, and disconnects when it closes.
 */
export function redisBackend(options: RedisOptions): Backend {
  return backendOn(new Target('redisBackend', options));
}

/** For the server's `tasks` option: keeps tasks in a Redis of their own, apart from its backend. */
export function redisTasks(options: RedisOptions): Backend {
  return backendOn(new Target('redisTasks', options));
}
