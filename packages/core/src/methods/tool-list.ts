import type { OAuthTerms } from '../call/exchange.js';
import type { Method } from '../call/method.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Entry, Section } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import type { ListedTool } from '../protocol/types.js';
import { Listing, type ListSettings } from './listing.js';
import type { ToolHooks } from './tools.js';

/** Some clients read only the first page, and would miss the other tools without a word. */
const TOOLS_PER_PAGE = 1000;

/** `tools/list`. */
export function toolListMethod(
  catalog: Catalog,
  settings: ListSettings,
  hooks: readonly ToolHooks[],
): Method {
  /** By the terms of the mount, which each tool's entry repeats. */
  const listings = new Map<OAuthTerms | undefined, readonly [plain: Listing<Tool>, wrapped: Listing<Tool>]>();
  const entriesOf = ({ tools }: Section): Entry<Tool>[] =>
    [...tools.values()].filter((tool) => hooks.every((hook) => hook.listsTool?.(tool) ?? true));

  function newListing(needsObjectOutput: boolean, oauth: OAuthTerms | undefined): Listing<Tool> {
    const toJson = (entry: Entry<Tool>): string => {
      const json = entry.listing(needsObjectOutput);
      return oauth ? withSecuritySchemes(json, entry.item, oauth) : json;
    };
    return new Listing({ field: 'tools', defaultPageSize: TOOLS_PER_PAGE, entriesOf, toJson }, settings);
  }

  return {
    isCacheable: true,
    serve(frame) {
      const { oauth } = frame.call.exchange;
      if (!listings.has(oauth)) listings.set(oauth, [newListing(false, oauth), newListing(true, oauth)]);
      return listings.get(oauth)![frame.needsObjectOutput ? 1 : 0].page(catalog.viewOf(frame), frame);
    },
  };
}

/**
 * Adds `securitySchemes` to a tool's entry in a list, which tells ChatGPT whether it needs a sign-in and for which
 * scopes. `_meta` has a copy, since the protocol's SDKs drop a member that they do not know.
 */
function withSecuritySchemes(json: string, tool: Tool, terms: OAuthTerms): string {
  const own = tool.scopesFor({ auth: null, defaultScopes: terms.defaultScopes });
  const scopes = [...new Set([...terms.requiredScopes, ...own])];
  const isOpen = terms.allowsAnonymous && scopes.length === 0;
  const securitySchemes = [...(isOpen ? [{ type: 'noauth' }] : []), { type: 'oauth2', scopes }];
  // A list that varies by caller is made for each request, so most entries are spared the parser.
  if (!json.includes('"_meta":'))
    return `${json.slice(0, -1)},${JSON.stringify({ securitySchemes, _meta: { securitySchemes } }).slice(1)}`;
  const entry = JSON.parse(json) as ListedTool;
  return JSON.stringify({ ...entry, securitySchemes, _meta: { ...entry._meta, securitySchemes } });
}
