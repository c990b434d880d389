import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { inject } from 'vitest';
import { whenFinished } from './cleanup.js';

export { freePort } from './ports.js';

/** The path of a program that the run has looked for, or nothing: `describe.skipIf(!programPath('nginx'))`. */
export function programPath(name) {
  return inject('programs')[name];
}

function signalGroup({ pid }, signal) {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    // The group can be gone before its output is seen to close.
    if (error.code !== 'ESRCH') throw error;
  }
}

/** Starts a process that ends with its test. `output` collects both streams. If `detached`, its children end too. */
export function startProgram(command, args, options) {
  const child = spawn(command, args, options);
  // A program may have ended by the time its input is written.
  child.stdin?.on('error', () => {});
  const program = { child, output: '', hasExited: false };
  program.exited = once(child, 'close').finally(() => (program.hasExited = true));
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (program.output += chunk));

  /** Resolves with the match, once the output has one. */
  program.waitFor = async (pattern) => {
    for (;;) {
      const match = pattern.exec(program.output);
      if (match) return match;
      if (program.hasExited) throw new Error(`${command} ended without ${pattern}:\n${program.output}`);
      const waiting = new AbortController();
      const data = [child.stdout, child.stderr].map((stream) => once(stream, 'data', waiting));
      await Promise.race([...data, program.exited]).finally(() => waiting.abort());
    }
  };
  program.stop = (signal = 'SIGKILL') => {
    if (options?.detached && !program.hasExited) signalGroup(child, signal);
    else child.kill(signal);
    return program.exited;
  };
  whenFinished(() => program.stop(options?.killSignal));
  return program;
}

/** For a program that does not say when it is listening. */
export async function waitForPort(port, program) {
  for (;;) {
    if (program.hasExited) throw new Error(`The program ended before it listened:\n${program.output}`);
    const socket = connect(port, '127.0.0.1');
    try {
      await once(socket, 'connect');
      return;
    } catch {
      await delay(10);
    } finally {
      socket.destroy();
    }
  }
}

/** Makes a folder that is removed with its test. */
export function tempFolder(name) {
  const folder = mkdtempSync(join(tmpdir(), `mcp-mount-${name}-`));
  whenFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}
