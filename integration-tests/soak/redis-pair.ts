import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Address, HOST, type Database } from './address.js';
import { Program, steadyPort } from './program.js';

interface Node {
  readonly program: Program;
  readonly port: number;
  readonly folder: string;
  readonly admin: Redis;
}

/** No fault here makes Redis itself lose a write that it has confirmed, so every loss is the library's. */
export class RedisPair implements Database {
  readonly name = 'Redis';
  readonly #address = new Address(() => this.#master.port);
  #master!: Node;
  #standby!: Node;

  get url(): string {
    return `redis://${HOST}:${this.#address.port}`;
  }

  async start(folder: string, onFault: (fault: string) => void): Promise<void> {
    async function prepare(name: string): Promise<Node> {
      const port = await steadyPort();
      mkdirSync(join(folder, name));
      const admin = new Redis(port, HOST, {
        lazyConnect: true,
        maxRetriesPerRequest: null,
        retryStrategy: () => 100,
      });
      const program = new Program(name, /Ready to accept/, onFault);
      return { program, port, folder: join(folder, name), admin: admin.on('error', () => {}) };
    }
    [this.#master, this.#standby] = [await prepare('redis-1'), await prepare('redis-2')];
    await launch(this.#master);
    await launch(this.#standby, '--replicaof', HOST, String(this.#master.port));
    await this.#address.listen();
  }

  pause(ms: number): Promise<void> {
    return this.#master.program.pause(ms);
  }

  async crash(downMs: number): Promise<void> {
    await this.#master.program.stop('SIGKILL');
    await delay(downMs);
    await launch(this.#master);
  }

  /** The old master turns replica. Its connections stay open. */
  async failOver(inSilence: boolean): Promise<void> {
    const [old, next] = [this.#master, this.#standby];
    await until(old, /state=online/);
    await old.admin.call('FAILOVER', 'TO', HOST, next.port);
    await until(old, /role:slave[^]*master_failover_state:no-failover/);
    [this.#master, this.#standby] = [next, old];
    if (inSilence) this.#address.silence();
  }
}

function launch({ program, port, folder }: Node, ...args: string[]): Promise<void> {
  // Redis writes its log before it answers, so without any fsync that log still outlives a kill.
  const durable = [
    '--appendonly',
    'yes',
    '--appendfsync',
    'no',
    '--save',
    '',
    '--repl-diskless-sync-delay',
    '0',
  ];
  return program.start('redis-server', [
    '--bind',
    HOST,
    '--port',
    String(port),
    '--dir',
    folder,
    ...durable,
    ...args,
  ]);
}

async function until({ admin }: Node, state: RegExp): Promise<void> {
  while (!state.test(await admin.info('replication'))) await delay(50);
}
