import { readdir, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';

/** A file or a directory of the folder. */
export interface FolderEntry {
  /** The names that lead to it from the folder. */
  readonly segments: readonly string[];
  /** Where it is, with no link on the way. */
  readonly realPath: string;
  readonly isDirectory: boolean;
  readonly size: number;
}

/** Kubernetes mounts a volume as links into a directory such as `..2026_01_26_09_00_00.123`. */
const MOUNTED_DATA = /^\.\.\d{4}_[\d_.]+[\\/]/;

const isHidden = (name: string): boolean => name.startsWith('.');

/**
 * Finds all that is in a folder and not hidden, in the order of the names, so that every replica lists alike.
 * Throws for a link that leads to anything else.
 */
export async function walk(directory: string): Promise<FolderEntry[]> {
  const root = await realpath(directory);
  const entries: FolderEntry[] = [];

  function mayServe(realPath: string): boolean {
    // A path that leaves the folder begins with `..`, which counts as hidden.
    const path = relative(root, realPath).replace(MOUNTED_DATA, '');
    return !isAbsolute(path) && !path.split(sep).some(isHidden);
  }

  async function visit(above: readonly string[], realPaths: readonly string[]): Promise<void> {
    const parent = realPaths.at(-1)!;
    for (const name of (await readdir(parent)).sort().filter((each) => !isHidden(each))) {
      const segments = [...above, name];
      const realPath = await realpath(join(parent, name)).catch(() => undefined);
      if (realPath === undefined || !mayServe(realPath) || realPaths.includes(realPath)) {
        throw new Error(
          `the link ${join(directory, ...segments)} cannot be served. It must lead to something in the folder ` +
            'that is not hidden and does not hold the link. Copy its target there, or remove it.',
        );
      }
      const stats = await stat(realPath);
      const isDirectory = stats.isDirectory();
      if (isDirectory || stats.isFile()) entries.push({ segments, realPath, isDirectory, size: stats.size });
      if (isDirectory) await visit(segments, [...realPaths, realPath]);
    }
  }

  await visit([], [root]);
  return entries;
}
