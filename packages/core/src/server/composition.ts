// Changes to a server that also concern the servers which include it.
import { toId } from '../protocol/auth.js';
import { TOOLS_CHANGED } from '../protocol/notice.js';
import { quote } from '../support/json.js';
import { checkOptionNames } from '../support/options.js';
import type { Runtime } from './runtime.js';

export function include(
  { catalog, lifespan, log }: Runtime,
  child: Runtime,
  options: { prefix?: string },
): void {
  const servers = [...catalog.placements()].map((at) => at.catalog.server);
  for (const { extensions } of servers) extensions.checkInclusion(child.extensions);
  catalog.include(child.catalog, readPrefix(options));
  for (const { extensions } of servers) extensions.include(child.extensions);
  lifespan.include(child.lifespan).catch((err: unknown) => {
    log.error(
      { err },
      `The lifespan of the included server ${quote(child.name)} failed, so its items do too.`,
    );
  });
}

function readPrefix(options: { prefix?: string }): string {
  checkOptionNames('include', options, ['prefix']);
  const { prefix = '' } = options;
  if (typeof prefix === 'string' && /^[\w.-]*$/.test(prefix)) return prefix && `${prefix}_`;
  throw new TypeError('include: use only letters, digits, "_", "-" and "." in the prefix.');
}

export async function reloadSource(
  runtime: Runtime,
  name: string,
  key: string | number | undefined,
): Promise<void> {
  const owners = new Set(runtime.catalog.serversWithSource(name));
  if (owners.size === 0) {
    throw new Error(`There is no source ${quote(name)} to reload. Give the name that source() was given.`);
  }
  const given = key === undefined ? null : toId(key);
  if (given === undefined) {
    throw new TypeError('reloadSource: the key must be text or a number. Leave it out to reload every key.');
  }
  for (const owner of owners)
    await owner.everywhere(({ reloads }, { path }) => reloads.drop([path + name, given]));
  for (const owner of owners)
    await owner.everywhere(({ reloads }, { path }) => reloads.announce([path + name, given]));
}

export async function switchTool(runtime: Runtime, name: string, isEnabled: boolean): Promise<void> {
  const { registered, sources } = runtime.catalog.snapshot;
  // The names of a source's tools are not known before a caller needs them.
  if (!registered.tools.has(name) && sources.length === 0) {
    throw new Error(`There is no tool ${quote(name)} to switch. Register it first, with enabled: false.`);
  }
  await runtime.everywhere(({ switches }, { prefix }) => switches.set(prefix + name, isEnabled));
  await runtime.announce(TOOLS_CHANGED);
}
