import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { delimiter } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';

const running = new Set<ChildProcess>();

/** Gives `wanted` if it is free, or any free port for 0. */
export async function freePort(wanted = 0): Promise<number> {
  const probe = createServer().listen(wanted, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  const didConnect = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return didConnect;
}

/** Starts a program, and waits until it listens on `port`. */
export async function start(
  name: string,
  port: number,
  [command, ...args]: [string, ...string[]],
  { env, ...options }: SpawnOptions = {},
): Promise<void> {
  const PATH = `${process.env.PATH}${delimiter}/usr/sbin`;
  const child = spawn(command, args, {
    ...options,
    stdio: ['ignore', 'ignore', 'inherit'],
    env: { ...process.env, PATH, ...env },
  });
  await once(child, 'spawn').catch(() => {
    throw new Error(`Could not run ${command}. Install it: sudo apt-get install nginx-light redis-server`);
  });
  running.add(child);
  child.once('exit', () => running.delete(child));

  while (!(await isListening(port))) {
    if (!running.has(child)) throw new Error(`${name} ended before it listened on port ${port}.`);
    await delay(20);
  }
  console.log(`${name.padEnd(8)} port ${port}, pid ${child.pid}`);
}

/** Stops the newest first, so that the backend outlasts the replicas. */
export async function stopAll(): Promise<void> {
  for (const child of [...running].reverse()) if (child.kill()) await once(child, 'exit');
}
