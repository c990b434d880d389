import { McpServer } from 'mcp-mount';
import { z } from 'zod';

export const RULES = {
  open: {},
  scoped: { scopes: ['read', 'write'] },
  hidden: { visible: (auth) => auth.claims.isStaff },
};
RULES.both = { ...RULES.scoped, ...RULES.hidden };

/** One item of each kind under each rule. `ran` gets the rule whenever code behind one runs. */
export function createServer({ ran = [] } = {}) {
  const cache = { ttlMs: 1000, scope: 'public' };
  const mcp = new McpServer({ name: 'Shop', secrets: ['a secret for tests, of 32 bytes or more'], cache });
  for (const [name, rule] of Object.entries(RULES)) {
    const gives = (value) => () => (ran.push(name), value);
    const complete = { id: gives(['1']) };
    const input = z.object({ id: z.string() });
    mcp.tool(name, { ...rule, input, deps: { stock: gives(1) } }, gives('called'));
    mcp.prompt(name, { ...rule, input, complete }, gives('prompted'));
    mcp.resource(`${name}://fixed`, { ...rule, cache }, gives('read'));
    const list = gives([{ uri: `${name}://item/1`, name }]);
    mcp.resource(`${name}://item/{id}`, { ...rule, list, complete, watch: true }, gives('read'));
  }
  mcp.tool('relay', { input: z.object({ uri: z.string() }) }, async ({ uri }, ctx) => {
    const [{ content }] = await ctx.readResource(uri);
    return content;
  });
  return mcp;
}
