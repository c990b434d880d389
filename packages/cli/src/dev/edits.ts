import { once } from 'node:events';
import { lstatSync, type Stats } from 'node:fs';
import { basename, relative, sep } from 'node:path';
import { watch, type ChokidarOptions, type FSWatcher } from 'chokidar';
import { OWN_PACKAGES } from '../installation.js';

const SOURCE = /^(.*\.[cm]?[jt]sx?|package\.json|tsconfig\.json)$/;

function isNoSource(path: string, stats?: Stats): boolean {
  const name = basename(path);
  return /^(\.|node_modules$)/.test(name) || (stats?.isFile() === true && !SOURCE.test(name));
}

/** Notices the first edit from now on, also in a file that is named only after it was edited. */
export class Edits {
  /** Gives the path of the file. */
  readonly first: Promise<string>;
  readonly #since = Date.now();
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #ready: Promise<unknown>[] = [];
  #report!: (path: string) => void;
  #isClosed = false;

  constructor() {
    this.first = new Promise((resolve) => (this.#report = (path) => resolve(relative('.', path))));
  }

  watchFile(path: string): void {
    if (!path.split(sep).includes('node_modules') && !path.startsWith(OWN_PACKAGES)) this.#watch(path);
  }

  /** Watches the source files below a folder, given by its absolute path. */
  watchFolder(folder: string): void {
    this.#watch(folder, {
      ignored: (path, stats) => relative(folder, path) !== '' && isNoSource(path, stats),
    });
  }

  /** Resolves when all that has been named is being watched. */
  async watching(): Promise<void> {
    await Promise.allSettled(this.#ready);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#watchers.values()].map((watcher) => watcher.close()));
  }

  #watch(path: string, options?: ChokidarOptions): void {
    if (this.#isClosed || this.#watchers.has(path)) return;
    let isReady = false;
    const watcher = watch(path, {
      ignorePermissionErrors: true,
      followSymlinks: false,
      ...options,
    })
      .on('ready', () => (isReady = true))
      .on('add', (added) => (isReady || this.#isFresh(added)) && this.#report(added))
      .on('change', this.#report)
      .on('unlink', this.#report)
      .on('error', (error) => console.error(`Edits to ${path} may go unnoticed: ${String(error)}`));
    this.#watchers.set(path, watcher);
    this.#ready.push(once(watcher, 'ready'));
  }

  /** It reads the date itself, since the watcher's is from before the watch began and would miss an edit in between. */
  #isFresh(path: string): boolean {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    // A date in the future is no edit, or the server would restart for ever.
    return !stats || (stats.mtimeMs > this.#since && stats.mtimeMs < Date.now() + 1);
  }
}
