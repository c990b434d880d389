import { Budget, MemoryBackend } from '@mcp-mount/core';
import { backendAt } from './backend-at.js';
import { startPostgres } from './postgres.js';
import { programPath } from './programs.js';
import { startRedis } from './redis.js';

export { backendAt };

/** What replicas can share. `startDatabase()` gives its `url` and `port`, and ways to `stop()` and `start()` it. */
export const DATABASES = [
  { name: 'Redis', program: 'redis-server', startDatabase: () => startRedis() },
  { name: 'Postgres', program: 'postgres', startDatabase: () => startPostgres() },
].filter(({ program }) => programPath(program));

/**
 * Every backend, for the storage contract. `start()` gives a function that makes the backend of one replica, from
 * options that all backends take. The first `maxBytesPerCaller` is the size of the memory backend's budget.
 */
export const BACKENDS = [
  {
    name: 'in memory',
    async start() {
      let backend;
      return ({ maxBytesPerCaller = 2 ** 28 } = {}) =>
        (backend ??= new MemoryBackend(new Budget(maxBytesPerCaller)));
    },
  },
  ...DATABASES.map(({ name, startDatabase }) => ({
    name: `on ${name}`,
    isShared: true,
    async start() {
      const { url } = await startDatabase();
      return (options) => backendAt({ url, ...options });
    },
  })),
];
