import { wholeNumber } from '../support/options.js';

/** The options that every shared backend takes. */
export interface BackendOptions {
  /** Default: `true`. With `false` this replica creates tasks and answers for them, and others run them. */
  worker?: boolean;
  /**
   * How long a silent worker keeps its tasks before they go to another. Default: 10,000.
   * Raise it for handlers that block the event loop for seconds.
   */
  lockMs?: number;
  /**
   * How many bytes one signed-in caller's tasks, sessions and other records may hold. On Redis the default
   * depends on its memory: a caller who holds much is refused once three quarters of it are in use.
   * On Postgres it is 256 MiB.
   */
  maxBytesPerCaller?: number;
}

export interface BackendSettings {
  readonly isWorker: boolean;
  readonly lockMs: number;
  readonly maxBytesPerCaller: number | undefined;
}

export const DEFAULT_LOCK_MS = 10_000;

/** `caller` is the function that errors name. */
export function readBackendOptions(caller: string, options: BackendOptions): BackendSettings {
  const { worker: isWorker = true } = options;
  if (typeof isWorker !== 'boolean') throw new TypeError(`The worker of ${caller} must be true or false.`);
  return {
    isWorker,
    lockMs: wholeNumber('lockMs', options.lockMs, DEFAULT_LOCK_MS, 100),
    maxBytesPerCaller: wholeNumber('maxBytesPerCaller', options.maxBytesPerCaller, undefined),
  };
}
