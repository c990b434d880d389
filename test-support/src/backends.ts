import { redisBackend } from 'mcp-mount/redis';
import { Budget, MemoryBackend } from '../../packages/core/dist/internal.js';
import { programPath } from './programs.js';
import { startRedis } from './redis.js';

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
  {
    name: 'on Redis',
    program: 'redis-server',
    isShared: true,
    async start() {
      const { url } = await startRedis();
      return (options) => redisBackend({ url, ...options });
    },
  },
].filter(({ program }) => !program || programPath(program));
