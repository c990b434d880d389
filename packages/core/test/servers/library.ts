import { McpServer } from 'mcp-mount';
import { z } from 'zod';

export const ICONS = [{ src: 'https://shop.example/icon.png', sizes: ['48x48'] }];
export const DETAILS = {
  title: 'Title',
  description: 'Description',
  icons: ICONS,
  _meta: { 'shop.example/a': 1 },
};

const TEMPLATES = [
  'books://search{?q,limit}',
  'books://title/{title}',
  'd://x/{a}-{b}-{c}.json',
  'files:///{+path}',
  'shelves://top{/names*}',
];

/** A catalog with every option that is published, templates, prompts and completion. */
export function createServer(options) {
  const mcp = new McpServer({ name: 'Library', version: '1.2.3', ...options });
  const echo = (values) => JSON.stringify(values);

  mcp.tool(
    'detailed',
    { ...DETAILS, annotations: { readOnlyHint: true }, output: z.array(z.string()) },
    () => [],
  );
  mcp.tool('bare', {}, () => {});

  mcp.resource(
    'books://title/fixed',
    {
      ...DETAILS,
      name: 'fixed',
      mimeType: 'text/x',
      annotations: { priority: 1 },
      cache: { ttlMs: 5, scope: 'public' },
    },
    () => '"fixed"',
  );
  mcp.resource(
    'authors://{country}/{name}',
    {
      ...DETAILS,
      name: 'authors',
      mimeType: 'application/json',
      list: async () => [
        { uri: 'authors://uk/austen', name: 'Austen', description: null },
        { uri: 'authors://us/herbert', name: 'Herbert', mimeType: 'text/x', size: 3 },
      ],
      complete: { name: (typed, ctx, { country }) => [`${country}/${typed}/${ctx.requestId}`] },
    },
    echo,
  );
  for (const template of TEMPLATES) mcp.resource(template, {}, echo);
  mcp.resource('raw://{path}/{other}', { unchecked: ['path'] }, echo);
  mcp.resource('books://title/{shadowed}{?x}', {}, echo);

  const input = z.object({
    title: z.string().describe('Which book.'),
    stars: z.int().optional(),
    tone: z.enum(['kind', 'harsh']).default('kind'),
  });
  const complete = {
    title: async (typed) => ['Dune', 'Dracula', 'Emma'].filter((title) => title.startsWith(typed)),
    stars: () => Array.from({ length: 150 }, (_, n) => String(n)),
  };
  mcp.prompt('review', { ...DETAILS, input, complete }, echo);
  mcp.prompt('bare', {}, () => 'Hello.');
  return mcp;
}
