import type { Server } from 'node:http';
import { McpServer } from 'mcp-mount';
import { listenOnExpress, listenOnFastify } from './hosts.js';
import type { Running, Setup } from './types.js';
import * as shop from './workload.js';

function createServer(tools: number): McpServer {
  // One page holds every tool, as it does for the others.
  const mcp = new McpServer({ ...shop.IDENTITY, pageSize: tools, secrets: [shop.SECRET] });
  for (const { name, ...options } of shop.searchTools(tools)) mcp.tool(name, options, shop.search);
  mcp.tool('scan', { input: shop.scanInput }, async ({ shelves }, ctx) => {
    for (let shelf = 1; shelf <= shelves; shelf++) await ctx.reportProgress(shelf, shelves);
    return 'Scanned.';
  });
  mcp.tool('order', { input: shop.orderInput }, async ({ titles }, ctx) => {
    const answers = await Promise.all(
      titles.map((title) => ctx.elicit(`Order ${title}?`, shop.confirmation, { key: title })),
    );
    return shop.order(answers.map((answer) => answer.action === 'accept' && answer.data.confirm));
  });
  mcp.resource(shop.BOOK_TEMPLATE, { name: 'book' }, () => 'A book.');
  return mcp;
}

async function bearerOptions(issuer: string) {
  const { jwtVerifier } = await import('mcp-mount/auth');
  const verify = jwtVerifier({ issuer, jwksUrl: `${issuer}/jwks` });
  return { publicUrl: shop.RESOURCE, auth: { verify, authorizationServers: [issuer] } };
}

async function loginOptions() {
  const { appLogin } = await import('mcp-mount/login');
  const scopes = Object.fromEntries(shop.scopeNames(10).map((scope) => [scope, 'Read a section']));
  const auth = appLogin({ identify: () => ({ subject: 'reader' }), loginUrl: () => '/login', scopes });
  return { publicUrl: shop.RESOURCE, auth };
}

async function serve(server: McpServer, { host, issuer, hasLogin }: Setup): Promise<Server | undefined> {
  const authOptions = hasLogin ? await loginOptions() : issuer ? await bearerOptions(issuer) : undefined;
  const options = { server, ...authOptions };
  if (host === 'fastify') {
    const { mcpPlugin } = await import('mcp-mount/fastify');
    return listenOnFastify((app) => app.register(mcpPlugin, options));
  }
  if (host === 'express') {
    const { mcpMiddleware } = await import('mcp-mount/express');
    return listenOnExpress((app) => app.use(mcpMiddleware(options)));
  }
  const { serveStdio } = await import('mcp-mount/stdio');
  await serveStdio(server);
  return undefined;
}

export async function start(setup: Setup): Promise<Running> {
  const mcp = createServer(setup.tools);
  return {
    http: await serve(mcp, setup),
    notifyToolsChanged: () => void mcp.notifyToolsChanged(),
    notifyResourceUpdated: (uri) => void mcp.notifyResourceUpdated(uri),
  };
}
