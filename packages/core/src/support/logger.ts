import { inspect, type InspectOptions } from 'node:util';
import { isPromise } from './maybe-promise.js';

/** The part of a pino logger that the server uses. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
  /** Where present, the line for each request is built only if it would be written. */
  isLevelEnabled?(level: 'debug'): boolean;
}

export function logsDebug(log: Logger): boolean {
  return log.isLevelEnabled?.('debug') ?? true;
}

/** Any value may be thrown, even one whose getters throw when it is printed. */
export function describeThrown(thrown: unknown, options?: InspectOptions): string {
  try {
    return inspect(thrown, options);
  } catch {
    return 'A thrown value that cannot be printed.';
  }
}

function writeLine(level: string, { err, ...fields }: { err?: unknown }, msg: string): void {
  const stack = err === undefined ? undefined : describeThrown(err);
  process.stderr.write(`${JSON.stringify({ level, time: Date.now(), msg, ...fields, err: stack })}\n`);
}

/** Warnings and errors as JSON lines on stderr, for a host that has no logger. */
export const stderrLogger: Logger = {
  debug() {},
  info() {},
  warn: (fields, message) => writeLine('warn', fields, message),
  error: (fields, message) => writeLine('error', fields, message),
  isLevelEnabled: () => false,
};

type Level = 'debug' | 'info' | 'warn' | 'error';

/** The app's logger, which may throw or reject: for an error that it cannot serialise, or once its stream has closed. */
export class GuardedLogger implements Logger {
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  debug(fields: object, message: string): void {
    this.#write('debug', fields, message);
  }

  info(fields: object, message: string): void {
    this.#write('info', fields, message);
  }

  warn(fields: object, message: string): void {
    this.#write('warn', fields, message);
  }

  error(fields: object, message: string): void {
    this.#write('error', fields, message);
  }

  isLevelEnabled(): boolean {
    try {
      return logsDebug(this.#log);
    } catch {
      return false;
    }
  }

  /** A warning or an error that the logger fails on goes to stderr, so that it is not lost. */
  #write(level: Level, fields: object, message: string): void {
    const fallBack = (): void => stderrLogger[level](fields, message);
    try {
      const written: unknown = this.#log[level](fields, message);
      if (isPromise(written)) written.then(undefined, fallBack);
    } catch {
      fallBack();
    }
  }
}

/** A logger for parts that are built before it is known where their lines go. */
export function forwardingLogger(target: () => Logger): Logger {
  return {
    debug: (fields, message) => target().debug(fields, message),
    info: (fields, message) => target().info(fields, message),
    warn: (fields, message) => target().warn(fields, message),
    error: (fields, message) => target().error(fields, message),
  };
}
