export { redisBackend, redisTasks } from './backend.js';

export type { RedisOptions, RedisTasksOptions } from './options.js';
