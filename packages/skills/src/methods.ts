import {
  Cacheable,
  createExtension,
  invalidParams,
  Listing,
  normalUri,
  serveEntry,
  UNCACHED,
  uriParam,
  type CacheHints,
  type Entry,
  type Extension,
  type ExtensionHooks,
  type ExtensionHost,
  type MethodResult,
  type Resource,
  type Frame,
} from '#core';
import { childrenOf } from './directories.js';
import type { Skill } from './load.js';

const SKILLS_EXTENSION = 'io.modelcontextprotocol/skills';

/** By the resource of its `SKILL.md`. So a server has the skills of its catalog, whichever server added them. */
const published = new WeakMap<Resource, Skill>();

export function publish(main: Resource, skill: Skill): void {
  published.set(main, skill);
}

const skillOf = ({ item }: Entry<Resource>): Skill => published.get(item)!;

function describe({ main, frontMatter, files }: Skill): object {
  const resources = files.map(({ uri, digest, size }) => ({ uri, digest, size }));
  return { uri: main.uri, frontmatter: frontMatter, resources };
}

/** A list may be kept no longer, and shared no more widely, than any skill that could be in it. */
function strictest(entries: readonly Entry<Resource>[]): Required<CacheHints> {
  if (entries.length === 0) return UNCACHED;
  return {
    ttlMs: entries.reduce((least, { item }) => Math.min(least, item.cache.ttlMs), Infinity),
    scope: entries.every(({ item }) => item.cache.scope === 'public') ? 'public' : 'private',
  };
}

function attach({ catalog, pageSize }: ExtensionHost): ExtensionHooks {
  const pager = (field: string): Listing<Resource> =>
    new Listing({ field, entriesOf: () => [] }, { pageSize, cache: UNCACHED });
  const [skillPages, directoryPages] = [pager('skills'), pager('resources')];

  const all = (): Entry<Resource>[] =>
    [...catalog.snapshot.registered.resources.values()].filter(({ item }) => published.has(item));
  const visibleTo = ({ call }: Frame): Entry<Resource>[] =>
    all().filter((entry) => entry.existsFor(call.auth));

  function list(frame: Frame): Cacheable {
    const offset = skillPages.readOffset(frame.request.params.cursor);
    const page = skillPages.slice(visibleTo(frame), offset, (entry) =>
      JSON.stringify(describe(skillOf(entry))),
    );
    return new Cacheable(page, strictest(all()));
  }

  function get(frame: Frame): MethodResult | Promise<MethodResult> {
    const uri = uriParam(frame.request.params);
    const { auth } = frame.call;
    const entry = catalog.snapshot.registered.resource(uri, auth)?.entry;
    if (!entry || !published.has(entry.item)) {
      throw invalidParams(`Unknown skill: ${uri}. Give the URI of a SKILL.md that skills/list shows.`);
    }
    entry.item.requireScopes(auth);
    return serveEntry(
      entry,
      frame,
      () => new Cacheable({ skill: describe(skillOf(entry)) }, entry.item.cache),
    );
  }

  function readDirectory(frame: Frame): MethodResult | Promise<MethodResult> {
    const { params } = frame.request;
    const uri = normalUri(uriParam(params));
    const offset = directoryPages.readOffset(params.cursor);
    const entries = visibleTo(frame);
    const children = childrenOf(uri, entries.map(skillOf));
    if (!children)
      throw invalidParams(`Unknown directory: ${uri}. Give a skill's directory, with no "/" at its end.`);

    // A directory above the skills shows only what `skills/list` does.
    const owner = entries.find((entry) => `${uri}/`.startsWith(`${skillOf(entry).root}/`));
    owner?.item.requireScopes(frame.call.auth);
    const page = new Cacheable(
      directoryPages.slice(children, offset, (child) => JSON.stringify(child)),
      owner?.item.cache ?? strictest(all()),
    );
    return owner ? serveEntry(owner, frame, () => page) : page;
  }

  return {
    capabilities: { [SKILLS_EXTENSION]: { directoryRead: true } },
    methods: {
      'skills/list': { isCacheable: true, serve: list },
      'skills/get': { isCacheable: true, serve: get },
      'resources/directory/read': { isCacheable: true, serve: readDirectory },
    },
  };
}

/** Serves every skill in a server's catalog. */
export const SKILL_METHODS: Extension = createExtension(attach);
