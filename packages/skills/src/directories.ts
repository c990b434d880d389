import type { ListedResource } from '#core';
import type { Skill } from './load.js';

/** What is directly inside a directory, or `undefined` if these skills have no such directory. */
export function childrenOf(directory: string, skills: readonly Skill[]): ListedResource[] | undefined {
  if (!/^skill:\/\/./.test(directory)) return undefined;
  const prefix = `${directory}/`;
  const children = new Map<string, ListedResource>();
  let exists = false;

  for (const { root, directories, files, main, frontMatter } of skills) {
    for (const uri of [root, ...directories].filter((each) => `${each}/`.startsWith(prefix))) {
      exists = true;
      const [name] = uri.slice(prefix.length).split('/');
      if (name)
        children.set(name, {
          uri: prefix + name,
          name: decodeURIComponent(name),
          mimeType: 'inode/directory',
        });
    }
    for (const { uri, name, mimeType, size } of files) {
      if (!uri.startsWith(prefix) || uri.includes('/', prefix.length)) continue;
      const key = uri.slice(prefix.length);
      const { name: skillName, description } = frontMatter;
      if (uri === main.uri) children.set(key, { uri, name: skillName, description, mimeType, size });
      else if (!children.has(key)) children.set(key, { uri, name, mimeType, size });
    }
  }
  return exists ? [...children.values()] : undefined;
}
