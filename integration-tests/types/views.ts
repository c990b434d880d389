// Checked by `npm run types`, and never run.
import { defineTool, type Context } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import type { RouteToolOptions } from 'mcp-mount/routes';

const view = defineView(
  'ui://shop/chart',
  {},
  (ctx: Context<{ html: string }>) => ctx.requestContext.lifespanContext.html,
);

defineTool('sales', { view, visibility: ['model', 'app'] }, () => '');
export const route: RouteToolOptions = { view, visibility: ['app'] };

// @ts-expect-error Only defineView makes a view.
defineTool('sales', { view: { uri: 'ui://shop/chart' } }, () => '');
// @ts-expect-error There is no such caller.
defineTool('sales', { visibility: ['user'] }, () => '');
// @ts-expect-error The list has another name.
defineView('ui://shop/chart', { csp: { connectSrc: [] } }, () => '');
