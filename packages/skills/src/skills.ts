import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  checkOptionNames,
  checkOptionTypes,
  createExtension,
  isObject,
  readCacheHints,
  readScopes,
  Resource,
  type Extension,
  type ResourceOptions,
} from '#core';
import { walk } from './folder.js';
import { loadSkills, type Skill } from './load.js';
import { publish, SKILL_METHODS } from './methods.js';

/** The options of `skills`. `scopes`, `visible` and `cache` apply to every skill of the folder, as to a resource. */
export interface SkillsOptions extends Pick<ResourceOptions, 'scopes' | 'visible' | 'cache'> {
  /** The folder that holds a directory for each skill. A relative path starts at the working directory. */
  directory: string | URL;
}

/** Reads a folder of Agent Skills, for a server's `extensions`. Rejects if a skill has a mistake. */
export async function skills(options: SkillsOptions): Promise<Extension> {
  const directory = readOptions(options);
  const { entries, refusedLinks } = await walk(directory).catch((cause: unknown) => {
    const reason = (cause as Error).message;
    throw new Error(`skills: cannot read ${directory}. Give a folder that exists. ${reason}`, { cause });
  });
  const found = await loadSkills(directory, entries);
  if (found.length === 0 && entries.length > 0) {
    throw new Error(
      `skills: ${directory} has no SKILL.md. Give each skill a directory with a file of just that name, in capitals.`,
    );
  }
  const resources = toResources(found, options);

  return createExtension(({ catalog, log }) => {
    for (const resource of resources) catalog.register(resource);
    for (const path of refusedLinks) {
      log.warn(
        { path },
        'A link among the skills is not served. Make it lead to a file of the folder that is not hidden.',
      );
    }
    // An empty folder may be a volume that nothing has been put on yet.
    if (found.length === 0)
      log.warn({ directory }, 'There are no skills. Give each a directory with a SKILL.md.');
    return { shared: SKILL_METHODS };
  });
}

/** Gives the folder's absolute path. */
function readOptions(options: SkillsOptions): string {
  const directory: unknown = isObject(options) ? options.directory : undefined;
  if (!(directory instanceof URL) && (typeof directory !== 'string' || directory === '')) {
    throw new TypeError("skills: give the folder, as in { directory: './skills' }.");
  }
  checkOptionNames('skills', options, ['directory', 'scopes', 'visible', 'cache']);
  checkOptionTypes('skills', options);
  readScopes('skills', options.scopes);
  readCacheHints('skills', options.cache);
  return resolve(directory instanceof URL ? fileURLToPath(directory) : directory);
}

/** One resource for each file, though a file may belong to a skill and to those around it. */
function toResources(found: readonly Skill[], { scopes, visible, cache }: SkillsOptions): Resource[] {
  const byMain = new Map(found.map((skill) => [skill.main, skill]));
  return [...new Set(found.flatMap(({ files }) => files))].map((file) => {
    const skill = byMain.get(file);
    const { name = file.name, description } = skill?.frontMatter ?? {};
    const { uri, mimeType, size, content } = file;
    const resource = new Resource(
      uri,
      { name, description, mimeType, size, scopes, visible, cache },
      () => content,
    );
    if (skill) publish(resource, skill);
    return resource;
  });
}
