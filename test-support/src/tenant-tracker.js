import { definePrompt, defineResource, defineTool, McpServer, ToolError } from 'mcp-mount';

const fieldOf = (name, type) => ({ type: 'object', properties: { [name]: { type } }, required: [name] });
const CONFIRM = fieldOf('sure', 'boolean');
export const FIELDS = { acme: ['severity', 'integer'], globex: ['team', 'string'] };

/** Each tenant's items, which have the same names and say whose they are. */
export function itemsOf(tenant, edition = '') {
  const input = fieldOf(...(FIELDS[tenant] ?? ['note', 'string']));
  const mark = `${tenant}${edition}`;
  async function create(args, ctx) {
    const { data } = await ctx.elicit(`Create in ${mark}?`, CONFIRM);
    if (!data?.sure) throw new ToolError('Declined.');
    return `${mark} ${JSON.stringify(args)}`;
  }
  const complete = { name: () => [mark] };
  const list = (_ctx, { cursor = `${mark}:0` }) => {
    const [owner, index] = cursor.split(':');
    return {
      resources: [{ uri: `issue://${index}`, name: owner }],
      nextCursor: `${owner}:${Number(index) + 1}`,
    };
  };
  return [
    defineTool('echo', { description: mark, input }, (args) => `${mark} ${JSON.stringify(args)}`),
    defineTool('create', { description: mark, input, task: 'optional' }, create),
    defineResource(
      'issue://{name}',
      { description: mark, complete, list, watch: true, cache: { scope: 'public' } },
      () => mark,
    ),
    defineResource(`plan://${tenant}`, {}, () => mark),
    definePrompt('triage', { description: mark, input: fieldOf('name', 'string'), complete }, () => mark),
  ];
}

/** A server with one source by tenant. `loads` records the keys that it was asked for. */
export function createServer({ source, load = itemsOf, ...options } = {}) {
  const mcp = new McpServer({ name: 'Tracker', cache: { ttlMs: 1000, scope: 'public' }, ...options });
  const loads = [];
  mcp.tool('ping', {}, () => 'pong');
  mcp.source('custom', { key: (auth) => auth?.tenant, ...source }, (tenant) => {
    loads.push(tenant);
    return load(tenant);
  });
  return Object.assign(mcp, { loads });
}
