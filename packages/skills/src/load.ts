import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { lookup } from 'mrmime';
import type { FolderEntry } from './folder.js';
import { readFrontMatter, type FrontMatter } from './front-matter.js';

const MAIN_FILE = 'SKILL.md';
/** The specification's limits for one skill. A client may refuse a larger one. */
const MAX_FILES = 512;
const MAX_BYTES = 16 * 1024 * 1024;

/** A file as it was at the start, so that what is served always matches its digest. */
export interface SkillFile {
  readonly uri: string;
  readonly name: string;
  readonly mimeType: string;
  readonly content: string | Uint8Array;
  readonly size: number;
  readonly digest: string;
}

export interface Skill {
  /** The URI of its directory. */
  readonly root: string;
  readonly frontMatter: FrontMatter;
  readonly main: SkillFile;
  /** With `main` first, and with those of the skills inside it. */
  readonly files: readonly SkillFile[];
  /** The URIs of the directories inside it. */
  readonly directories: readonly string[];
}

/** Reads each directory that has a `SKILL.md`. Throws for a mistake, and names the file. */
export async function loadSkills(directory: string, entries: readonly FolderEntry[]): Promise<Skill[]> {
  const mains = entries.filter(({ segments, isDirectory }) => !isDirectory && segments.at(-1) === MAIN_FILE);
  // A URI holds the skill's name, so a folder that is itself a skill lends its own.
  const prefix = mains.some(({ segments }) => segments.length === 1) ? [basename(directory)] : [];
  const uriOf = (segments: readonly string[]): string =>
    `skill://${[...prefix, ...segments].map(escape).join('/')}`;
  const files = new Map<FolderEntry, SkillFile>();

  async function load(mainEntry: FolderEntry): Promise<Skill> {
    const path = mainEntry.segments.slice(0, -1);
    const inside = entries.filter(
      ({ segments }) =>
        segments.length > path.length && path.every((name, index) => segments[index] === name),
    );
    const own = [mainEntry, ...inside.filter((entry) => !entry.isDirectory && entry !== mainEntry)];
    checkLimits(own);
    for (const entry of own) {
      if (!files.has(entry)) files.set(entry, await loadFile(entry, uriOf(entry.segments)));
    }
    const main = files.get(mainEntry)!;
    if (typeof main.content !== 'string') throw new Error('it is not UTF-8 text. Save it as UTF-8.');
    return {
      root: uriOf(path),
      frontMatter: readFrontMatter(main.content, path.at(-1) ?? basename(directory)),
      main,
      files: own.map((entry) => files.get(entry)!),
      directories: inside.filter(({ isDirectory }) => isDirectory).map(({ segments }) => uriOf(segments)),
    };
  }

  const skills: Skill[] = [];
  for (const main of mains) {
    try {
      skills.push(await load(main));
    } catch (cause) {
      throw new Error(`Skill ${join(directory, ...main.segments)}: ${(cause as Error).message}`, { cause });
    }
  }
  return skills;
}

/** Escapes no more than a URL parser does, so that a relative link in a skill leads to the listed URI. */
function escape(name: string): string {
  return encodeURI(name).replace(/[?#]/g, encodeURIComponent);
}

function checkLimits(files: readonly FolderEntry[]): void {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  if (files.length <= MAX_FILES && bytes <= MAX_BYTES) return;
  throw new Error(
    `it has ${files.length} files of ${bytes} bytes in all, and clients need only load ${MAX_FILES} files ` +
      `and ${MAX_BYTES} bytes. Remove some, or split the skill.`,
  );
}

async function loadFile({ realPath, segments }: FolderEntry, uri: string): Promise<SkillFile> {
  const bytes = await readFile(realPath);
  const name = segments.at(-1)!;
  const isText = isUtf8(bytes) && !bytes.includes(0);
  return {
    uri,
    name,
    mimeType: mimeTypeOf(name, isText),
    content: isText ? bytes.toString() : bytes,
    size: bytes.length,
    digest: `sha256:${createHash('sha256').update(bytes).digest('hex')}`,
  };
}

function mimeTypeOf(name: string, isText: boolean): string {
  const type = lookup(name);
  if (!isText) return type ?? 'application/octet-stream';
  // `.ts` is registered for video.
  return type === undefined || type.startsWith('video/') ? 'text/plain' : type;
}
