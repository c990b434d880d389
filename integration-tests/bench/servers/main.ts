import type { AddressInfo } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { obey } from '../harness/obey.js';
import type { Setup } from './types.js';

/** A server process: one library on one host, and the probes that the benchmark reads. */
const LIBRARIES = {
  floor: () => import('./floor.js'),
  ours: () => import('./ours.js'),
  official: () => import('./official.js'),
  tmcp: () => import('./tmcp.js'),
};

const setup = JSON.parse(process.argv[2]!) as Setup;
const program = await (setup.isProduction ? import('./production.js') : LIBRARIES[setup.library]());
const running = await program.start(setup);

let requests = 0;
running.http?.on('request', () => requests++);

let stallWatch: NodeJS.Timeout | undefined;
let lastTick = 0;
let longestStall = 0;

function tick(): void {
  const now = performance.now();
  longestStall = Math.max(longestStall, now - lastTick);
  lastTick = now;
}

async function collectGarbage(passes: number): Promise<void> {
  for (let pass = 0; pass < passes; pass++) {
    await nextTurn();
    gc!();
  }
}

const commands = {
  port: (): number => (running.http?.address() as AddressInfo | undefined)?.port ?? 0,

  usage(): { cpuMicros: number; requests: number } {
    const { user, system } = process.cpuUsage();
    return { cpuMicros: user + system, requests };
  },

  /** The bytes that survive a collection, with those of buffers. */
  async heap(): Promise<number> {
    await collectGarbage(2);
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },

  /**
   * After a few full collections, V8 runs Node's `process.nextTick` about four times slower for good. Any server
   * gets there in time, but in a short run only the one with the larger heap would.
   */
  age: (): Promise<void> => collectGarbage(4),

  notifyToolsChanged: (): void => running.notifyToolsChanged(),

  /** One update a turn, so that no two share a write. */
  async notifyResourcesUpdated(uris: string[]): Promise<void> {
    for (const uri of uris) {
      running.notifyResourceUpdated(uri);
      await nextTurn();
    }
  },

  watchStalls(): void {
    longestStall = 0;
    lastTick = performance.now();
    stallWatch = setInterval(tick, 1);
  },

  /** The longest time, in milliseconds, for which a timer could not run since `watchStalls`. */
  longestStall(): number {
    clearInterval(stallWatch);
    tick();
    return longestStall;
  },
};

export type ServerCommands = typeof commands;
obey(commands);
