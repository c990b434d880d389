import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { McpServer } from 'mcp-mount';
import { skills } from 'mcp-mount/skills';
import { SECRETS } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { tempFolder } from '@mcp-mount/test-support/programs';

export const skillText = (name, more = '') =>
  `---\nname: ${name}\ndescription: About ${name}.\n${more}---\n\nDo it.\n`;

/** Makes a folder from its files by path. `{ link }` is a symbolic link, and `null` a directory. */
export function folderOf(files) {
  const folder = tempFolder('skills');
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(content === null ? path : dirname(path), { recursive: true });
    if (typeof content?.link === 'string') symlinkSync(content.link, path);
    else if (content !== null) writeFileSync(path, content);
  }
  return folder;
}

/** An extension with one small skill of each name. */
export function skillsNamed(names, options) {
  const files = names.map((name) => [`${name}/SKILL.md`, skillText(name.split('/').at(-1))]);
  return skills({ directory: folderOf(Object.fromEntries(files)), ...options });
}

export const serverOf = (extensions, options) =>
  new McpServer({ name: 'shop', secrets: SECRETS, logger: recordingLogger(), extensions, ...options });

/** Serves a folder to the official client, which checks each file against its size, digest and front matter. */
export async function serveFolder(directory, options) {
  const logger = recordingLogger();
  const site = await FASTIFY.start({
    server: serverOf([await skills({ directory })], { logger, ...options }),
  });
  return { official: new SkillsClient(await connectOfficial(site.url)), wire: await site.connect(), logger };
}

export const urisOf = (entries) => entries.map(({ uri }) => uri);
