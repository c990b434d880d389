import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Program, steadyPort } from './program.js';

const HOST = '127.0.0.1';

interface Node {
  readonly program: Program;
  readonly port: number;
  readonly folder: string;
  readonly admin: Redis;
}

/**
 * A master and its standby behind one address, as a managed Redis is.
 * No fault here makes Redis itself lose a write that it has confirmed, so every loss is the library's.
 */
export class RedisPair {
  readonly #links = new Map<Socket, Socket>();
  readonly #address = createServer((near) => this.#forward(near));
  #master!: Node;
  #standby!: Node;

  get url(): string {
    return `redis://${HOST}:${(this.#address.address() as AddressInfo).port}`;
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
    await once(this.#address.listen(0, HOST), 'listening');
  }

  pause(ms: number): Promise<void> {
    return this.#master.program.pause(ms);
  }

  async crash(downMs: number): Promise<void> {
    await this.#master.program.stop('SIGKILL');
    await delay(downMs);
    await launch(this.#master);
  }

  /** The old master turns replica. Its connections stay open, and with `inSilence` carry nothing more. */
  async failOver(inSilence: boolean): Promise<void> {
    const [old, next] = [this.#master, this.#standby];
    await until(old, /state=online/);
    await old.admin.call('FAILOVER', 'TO', HOST, next.port);
    await until(old, /role:slave[^]*master_failover_state:no-failover/);
    [this.#master, this.#standby] = [next, old];
    if (!inSilence) return;
    for (const [near, far] of this.#links) {
      near.unpipe(far).resume();
      far.unpipe(near).resume();
    }
  }

  #forward(near: Socket): void {
    const far = connect({ host: HOST, port: this.#master.port, noDelay: true });
    this.#links.set(near, far);
    near.setNoDelay().pipe(far).pipe(near);
    for (const socket of [near, far]) {
      socket.on('error', () => {});
      socket.on('close', () => {
        this.#links.delete(near);
        near.destroy();
        far.destroy();
      });
    }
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
