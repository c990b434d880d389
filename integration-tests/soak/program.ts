import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { delimiter } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { freePort } from '../../examples/cluster/programs.js';

const START_ATTEMPTS = 60;
/** Three times `drainMs`. */
const EXIT_MS = 30_000;

/** Each process, and the signal that ends it at once. */
const children = new Map<ChildProcess, SpawnOptions['killSignal']>();
const paused = new Set<number>();
process.on('exit', () => {
  for (const pid of paused) send(pid, 'SIGCONT');
  for (const [child, signal] of children) child.kill(signal ?? 'SIGKILL');
});

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended meanwhile.
  }
}

/** A port below those that the system hands out, so that nothing else gets it while its program is down. */
export function steadyPort(): Promise<number> {
  return freePort(randomInt(20_000, 32_000)).catch(steadyPort);
}

/** A process that the soak starts, stops and starts again. It ends with this one. */
export class Program {
  readonly #name: string;
  readonly #ready: RegExp;
  readonly #onFault: (fault: string) => void;
  readonly #options: SpawnOptions;
  #child!: ChildProcess;
  #isMeantToRun = false;

  constructor(name: string, ready: RegExp, onFault: (fault: string) => void, options: SpawnOptions = {}) {
    this.#name = name;
    this.#ready = ready;
    this.#onFault = onFault;
    this.#options = options;
  }

  /** Tries again as a supervisor would, since a replica does not start while its database is down. */
  async start(command: string, args: string[]): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const failure = await this.#launch(command, args);
      if (failure === undefined) return;
      if (attempt === START_ATTEMPTS) throw new Error(`${this.#name} does not start:\n${failure}`);
      await delay(1000);
    }
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    const child = this.#child;
    this.#isMeantToRun = false;
    if (!child.kill(signal)) return;
    const timer = setTimeout(() => child.kill('SIGKILL'), EXIT_MS);
    const [code] = await once(child, 'exit');
    clearTimeout(timer);
    if (signal === 'SIGTERM' && code !== 0) this.#onFault(`${this.#name} did not end cleanly after SIGTERM.`);
  }

  /** `helpers` are the ids of processes that it has started. */
  async pause(ms: number, helpers: readonly number[] = []): Promise<void> {
    const pids = [this.#child.pid!, ...helpers];
    for (const pid of pids) {
      paused.add(pid);
      send(pid, 'SIGSTOP');
    }
    await delay(ms);
    for (const pid of pids) {
      paused.delete(pid);
      send(pid, 'SIGCONT');
    }
  }

  /** Gives the output if the program ends before it is ready. */
  #launch(command: string, args: string[]): Promise<string | undefined> {
    const env = { ...process.env, PATH: `${process.env.PATH}${delimiter}/usr/sbin` };
    const child = (this.#child = spawn(command, args, {
      ...this.#options,
      env,
      stdio: ['ignore', 'pipe', 'pipe'],
    }));
    children.set(child, this.#options.killSignal);
    return new Promise((resolve, reject) => {
      let output = '';
      let isReady = false;
      const read = (chunk: Buffer): void => {
        output = (output + String(chunk)).slice(-4000);
        if (isReady || !this.#ready.test(output)) return;
        this.#isMeantToRun = isReady = true;
        resolve(undefined);
      };
      child.stdout.on('data', read);
      child.stderr.on('data', read);
      child.once('error', () =>
        reject(
          new Error(`Could not run ${command}. Install it: sudo apt-get install nginx-light redis-server`),
        ),
      );
      child.once('close', (code, signal) => {
        children.delete(child);
        if (child === this.#child && this.#isMeantToRun)
          this.#onFault(`${this.#name} crashed with ${signal ?? code}:\n${output}`);
        resolve(output);
      });
    });
  }
}
