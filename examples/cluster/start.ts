// Starts Redis, a Fastify replica, an Express replica and nginx in front of them: `npm run cluster`.
// With `npm run cluster -- --backend postgres`, Postgres takes the place of Redis.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { printWelcome } from '../bookshop/welcome.js';
import { nginxConfig, roundRobin } from './nginx.js';
import { AS_USER, initPostgres, postgresProgram, postgresUrl } from './postgres.js';
import { freePort, start, stopAll } from './programs.js';

const folder = mkdtempSync(join(tmpdir(), 'mcp-mount-cluster-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM'])
  process.on(signal, () => void stopAll().then(() => process.exit()));

async function startRedis(): Promise<string> {
  const port = await freePort();
  await start('Redis', port, [
    'redis-server',
    '--bind',
    '127.0.0.1',
    '--port',
    `${port}`,
    '--dir',
    folder,
    '--save',
    '',
  ]);
  return `redis://127.0.0.1:${port}`;
}

async function startPostgres(): Promise<string> {
  const port = await freePort();
  const settings = [`--port=${port}`, '--log_min_messages=fatal'];
  await start(
    'Postgres',
    port,
    [postgresProgram('postgres'), '-D', initPostgres(folder), ...settings],
    AS_USER,
  );
  // It listens a moment before it takes logins.
  while (spawnSync(postgresProgram('pg_isready'), ['--dbname', postgresUrl(port)]).status === 1)
    await delay(20);
  return postgresUrl(port);
}

async function startReplica(name: string, file: string, backendUrl: string): Promise<number> {
  const port = await freePort();
  const main = fileURLToPath(new URL(file, import.meta.url));
  await start(name, port, [process.execPath, '--import', import.meta.resolve('tsx'), main], {
    env: { PORT: `${port}`, BACKEND_URL: backendUrl },
  });
  return port;
}

async function startNginx(replicaPorts: number[]): Promise<string> {
  const port = await freePort(Number(process.env.PORT || 3000));
  writeFileSync(join(folder, 'nginx.conf'), nginxConfig(roundRobin(port, replicaPorts)));
  await start('nginx', port, ['nginx', '-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
  return `http://127.0.0.1:${port}/mcp`;
}

try {
  const { backend } = parseArgs({ options: { backend: { type: 'string', default: 'redis' } } }).values;
  if (backend !== 'redis' && backend !== 'postgres') throw new Error('--backend must be redis or postgres.');
  const backendUrl = await (backend === 'postgres' ? startPostgres() : startRedis());
  const fastify = await startReplica('Fastify', 'fastify.ts', backendUrl);
  const express = await startReplica('Express', 'express.ts', backendUrl);
  const url = await startNginx([fastify, express]);
  console.log();
  printWelcome(url);
  console.log(
    'The replicas answer in turn. Kill one by its pid, and the other goes on. Ctrl-C stops them all.',
  );
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
  await stopAll();
}
