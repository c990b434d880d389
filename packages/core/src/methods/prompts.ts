import type { Catalog } from '../catalog/catalog.js';
import type { Prompt } from '../catalog/prompt.js';
import type { Entry } from '../catalog/section.js';
import type { Method } from '../call/method.js';
import type { Frame } from '../call/frame.js';
import { invalidParams } from '../protocol/errors.js';
import { stringParam } from '../protocol/params.js';
import { findEarly, serveEntry } from './included.js';
import { Listing, type ListSettings } from './listing.js';

/** Throws unless the prompt exists for the caller, who has its scopes. */
export async function openPrompt(catalog: Catalog, name: string, frame: Frame): Promise<Entry<Prompt>> {
  const { auth } = frame.call;
  const entry = await catalog.viewOf(frame).prompt(name, auth);
  if (!entry) throw invalidParams(`Unknown prompt: ${name.slice(0, 256)}`);
  entry.item.requireScopes(auth);
  return entry;
}

export function promptMethods(catalog: Catalog, settings: ListSettings): Record<string, Method> {
  const listing = new Listing({ field: 'prompts', entriesOf: ({ prompts }) => prompts.values() }, settings);
  const find = async (frame: Frame): Promise<Entry<Prompt>> =>
    openPrompt(catalog, stringParam(frame.request.params, 'name'), frame);
  return {
    'prompts/list': { isCacheable: true, serve: (frame) => listing.page(catalog.viewOf(frame), frame) },
    'prompts/get': {
      targetParam: 'name',
      prepare: (frame) => findEarly(catalog, frame, () => find(frame)),
      authorize: find,
      async serve(frame) {
        const entry = await find(frame);
        return serveEntry(entry, frame, (inner) => entry.item.get(inner));
      },
    },
  };
}
