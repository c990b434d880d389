import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster, Redis } from 'ioredis';
import { expect, onTestFinished } from 'vitest';
import { freePort, programPath, startProgram, tempFolder } from './programs.js';
import { startRedis } from './redis.js';

const HOST = '127.0.0.1';
const SLOTS = 16_384;

function forThisTest(client) {
  onTestFinished(() => client.disconnect());
  return client.on('error', () => {});
}

/** A client for looking into one Redis. */
export function inspect({ port }, options) {
  return forThisTest(new Redis({ host: HOST, port, retryStrategy: () => 20, ...options }));
}

/** Starts three masters. `connect(options)` gives an ioredis Cluster, and `seeds` are its startup nodes. */
export async function startRedisCluster() {
  const nodes = [];
  for (let index = 0; index < 3; index++) {
    const busPort = await freePort();
    const node = await startRedis(['--cluster-enabled', 'yes', '--cluster-port', String(busPort)]);
    const client = inspect(node);
    const [first, next] = [index, index + 1].map((n) => Math.floor((n * SLOTS) / 3));
    await client.cluster('ADDSLOTSRANGE', first, next - 1);
    await client.cluster('SET-CONFIG-EPOCH', index + 1);
    for (const other of nodes) await client.cluster('MEET', HOST, other.port, other.busPort);
    nodes.push(Object.assign(node, { client, busPort }));
  }
  for (const { client } of nodes) await expect.poll(() => client.cluster('INFO')).toMatch('cluster_state:ok');
  const seeds = nodes.map(({ port }) => ({ host: HOST, port }));
  return { nodes, seeds, connect: (options) => forThisTest(new Cluster(seeds, options)) };
}

/** Starts a master, its standby and one Sentinel. `connect()` gives a client, and `settings` are its options. */
export async function startSentinel() {
  const master = await startRedis(['--repl-diskless-sync-delay', '0']);
  const standby = await startRedis(['--replicaof', HOST, String(master.port)]);
  await standby.program.waitFor(/sync: Finished with success/);

  const port = await freePort();
  const config = join(tempFolder('sentinel'), 'sentinel.conf');
  const lines = [
    `bind ${HOST}`,
    `port ${port}`,
    `sentinel monitor main ${HOST} ${master.port} 1`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 3000',
  ];
  writeFileSync(config, lines.join('\n'));
  await startProgram(programPath('redis-server'), [config, '--sentinel']).waitFor(/\+slave/);

  const settings = { sentinels: [{ host: HOST, port }], name: 'main' };
  return { master, standby, settings, connect: () => forThisTest(new Redis(settings)) };
}

/** One of the counters that `INFO stats` gives. */
export async function statOf(client, name) {
  return Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(await client.info('stats'))[1]);
}
