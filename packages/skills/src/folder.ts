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

export interface Folder {
  /** In the order of their names, so that every replica lists alike. */
  readonly entries: FolderEntry[];
  /** The paths of the links that were not followed. */
  readonly refusedLinks: string[];
}

/** Kubernetes mounts a volume as links into a directory such as `..2026_01_26_09_00_00.123`. */
const MOUNTED_DATA = /^\.\.\d{4}_[\d_.]+[\\/]/;

const isHidden = (name: string): boolean => name.startsWith('.');

/** Finds all that is in a folder and not hidden. A link counts only if it leads to such a thing. */
export async function walk(directory: string): Promise<Folder> {
  const root = await realpath(directory);
  const folder: Folder = { entries: [], refusedLinks: [] };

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
        folder.refusedLinks.push(join(directory, ...segments));
        continue;
      }
      const stats = await stat(realPath);
      const isDirectory = stats.isDirectory();
      if (isDirectory || stats.isFile())
        folder.entries.push({ segments, realPath, isDirectory, size: stats.size });
      if (isDirectory) await visit(segments, [...realPaths, realPath]);
    }
  }

  await visit([], [root]);
  return folder;
}
