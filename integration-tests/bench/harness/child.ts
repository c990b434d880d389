import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import type { Commands } from './obey.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const PROGRAMS = {
  server: './servers/main.ts',
  listeners: './harness/listeners.ts',
  routes: './servers/routes.ts',
  replicas: './servers/replicas.ts',
  events: './servers/events.ts',
  receiver: './harness/receiver.ts',
};
const PATIENCE_MS = 180_000;

export const OUTPUT_DIRECTORY = `${ROOT}dist`;

/** Children run as plain JavaScript, since a TypeScript loader would be most of their start-up time. */
export async function buildPrograms(): Promise<void> {
  await build({
    cwd: ROOT,
    input: PROGRAMS,
    platform: 'node',
    external: (id) => !id.startsWith('.') && !isAbsolute(id),
    output: { dir: OUTPUT_DIRECTORY, cleanDir: true },
  });
}

/** A process that takes one command at a time. It ends with `stop`, or with this process. */
export class Child<Known extends Commands> {
  readonly process: ChildProcess;
  /** Resolves when it takes commands. */
  readonly ready: Promise<unknown>;
  readonly #ended = new AbortController();

  constructor(program: keyof typeof PROGRAMS, argument: unknown, execArgv: string[] = []) {
    const text = JSON.stringify(argument);
    this.process = fork(`${OUTPUT_DIRECTORY}/${program}.js`, [text], {
      execArgv,
      env: { ...process.env, NODE_ENV: 'production' },
      stdio: ['pipe', 'pipe', 'inherit', 'ipc'],
    });
    this.process.once('exit', (code) => this.#ended.abort(`The ${program} ${text} exited with ${code}.`));
    this.ready = this.#nextResult();
  }

  ask<Name extends keyof Known>(
    name: Name,
    ...[argument]: Parameters<Known[Name]>
  ): Promise<Awaited<ReturnType<Known[Name]>>> {
    // A send fails only when the process is ending, which the wait for its result reports.
    this.process.send({ name, argument }, () => {});
    return this.#nextResult() as never;
  }

  async stop(): Promise<void> {
    await Promise.allSettled([this.ready]);
    if (!this.process.connected) return;
    this.process.disconnect();
    await once(this.process, 'exit');
  }

  async #nextResult(): Promise<unknown> {
    const timer = setTimeout(() => this.process.kill(), PATIENCE_MS);
    try {
      const [message] = await once(this.process, 'message', { signal: this.#ended.signal });
      return (message as { result: unknown }).result;
    } finally {
      clearTimeout(timer);
    }
  }
}
