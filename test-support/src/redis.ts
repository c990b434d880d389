import { freePort, programPath, startProgram, tempFolder } from './programs.js';

/** Starts Redis for one test. It keeps nothing through `stop()` and `start()` unless `args` say so. */
export async function startRedis(args = []) {
  const port = await freePort();
  const folder = tempFolder('redis');

  const redis = {
    port,
    url: `redis://127.0.0.1:${port}`,
    async start() {
      const usual = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder, '--save', ''];
      redis.program = startProgram(programPath('redis-server'), [...usual, ...args]);
      await redis.program.waitFor(/Ready to accept connections/);
    },
    stop: (signal) => redis.program.stop(signal),
  };
  await redis.start();
  return redis;
}
