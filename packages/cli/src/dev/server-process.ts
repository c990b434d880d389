import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { forkChild } from './children.js';

/** How long a server gets to end its calls and its lifespan before it is killed. */
export const STOP_MS = 5000;

/** The same for every run, so that sessions, and questions under replay, survive a restart. */
const SECRET = randomBytes(32).toString('base64url');

export interface Failure {
  readonly message: string;
  readonly hasNoServer: boolean;
}

/** What the child tells its parent. The user's code may send other messages. */
export type Report =
  { mcpMount: 'loaded'; path: string } | { mcpMount: 'ready' } | ({ mcpMount: 'failed' } & Failure);

/** One run of the user's server, in a process of its own, so that a crash or an edit leaves nothing behind. */
export class ServerProcess {
  /** False if it ended first. */
  readonly isReady: Promise<boolean>;
  /** Gives why, unless it was told to stop. */
  readonly ended: Promise<Failure | undefined>;
  readonly #child: ChildProcess;
  #isStopping = false;

  constructor(file: string, onLoad: (path: string) => void) {
    const child = (this.#child = forkChild(new URL('server-main.js', import.meta.url), [file], {
      killSignal: 'SIGKILL',
      env: { ...process.env, MCP_MOUNT_DEV_SECRET: SECRET },
    }));
    let failure: Failure | undefined;
    this.ended = new Promise((resolve) => {
      child.once('exit', (code, signal) => {
        failure ??= {
          message: `The server ended with ${signal ?? `exit code ${code}`}.`,
          hasNoServer: false,
        };
        resolve(this.#isStopping ? undefined : failure);
      });
    });
    this.isReady = new Promise((resolve) => {
      child.once('exit', () => resolve(false));
      child.on('message', (report: Report | null) => {
        if (report?.mcpMount === 'loaded') onLoad(report.path);
        if (report?.mcpMount === 'ready') resolve(!this.#isStopping);
        if (report?.mcpMount !== 'failed') return;
        failure = report;
        child.kill('SIGKILL');
      });
    });
  }

  take(socket: Socket): void {
    this.#child.send('socket', socket, (error) => error && socket.destroy());
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    // Unlike a signal, this lets the child clean up on Windows too.
    if (this.#child.connected) this.#child.disconnect();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), STOP_MS);
    await this.ended;
    clearTimeout(timer);
  }
}
