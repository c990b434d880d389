import type { OAuthTerms } from '../call/exchange.js';
import type { Tool } from '../catalog/tool.js';
import type { ListedTool } from '../protocol/types.js';

/**
 * Adds `securitySchemes` to a tool's entry in a list, which tells ChatGPT whether it needs a sign-in and for which
 * scopes. `_meta` has a copy, since the protocol's SDKs drop a member that they do not know.
 */
export function withSecuritySchemes(json: string, tool: Tool, terms: OAuthTerms): string {
  const scopes = [
    ...new Set([
      ...terms.requiredScopes,
      ...tool.scopesFor({ auth: null, defaultScopes: terms.defaultScopes }),
    ]),
  ];
  const isOpen = terms.allowsAnonymous && scopes.length === 0;
  const securitySchemes = [...(isOpen ? [{ type: 'noauth' }] : []), { type: 'oauth2', scopes }];
  // A list that varies by caller is made for each request, so most entries are spared the parser.
  if (!json.includes('"_meta":'))
    return `${json.slice(0, -1)},${JSON.stringify({ securitySchemes, _meta: { securitySchemes } }).slice(1)}`;
  const entry = JSON.parse(json) as ListedTool;
  return JSON.stringify({ ...entry, securitySchemes, _meta: { ...entry._meta, securitySchemes } });
}
