import type { IncomingHttpHeaders, Server } from 'node:http';
import { defineTool, McpServer, memoryBackend } from 'mcp-mount';
import { listenOnExpress, listenOnFastify, listenOnHono, listenOnNode } from './hosts.js';
import type { Running, Setup } from './types.js';
import * as shop from './workload.js';

function addSearchTools(mcp: McpServer, setup: Setup): void {
  const tools = shop.searchTools(setup);
  const define = () => tools.map(({ name, ...options }) => defineTool(name, options, shop.search));
  // No tenant's tools expire during a run.
  if (setup.hasTenants) mcp.source('search', { key: (auth) => auth?.tenant, ttlMs: 3_600_000 }, define);
  else for (const { name, ...options } of tools) mcp.tool(name, options, shop.search);
}

function createServer(setup: Setup): McpServer {
  // One page holds every tool, as it does for the others.
  const mcp = new McpServer({
    ...shop.IDENTITY,
    pageSize: setup.tools,
    secrets: [shop.SECRET],
    backend: memoryBackend(),
  });
  addSearchTools(mcp, setup);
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
  const auth = appLogin({
    identify: () => ({ subject: 'reader' }),
    loginUrl: () => '/login',
    recheck: (auth) => auth,
    scopes,
  });
  return { publicUrl: shop.RESOURCE, auth };
}

function identify(request: unknown) {
  const { headers } = request as { headers: IncomingHttpHeaders };
  return { subject: 'reader', tenant: headers[shop.TENANT_HEADER] as string };
}

async function authOptions({ issuer, hasLogin, hasTenants }: Setup) {
  if (hasTenants) return { auth: { identify } };
  if (hasLogin) return loginOptions();
  return issuer ? bearerOptions(issuer) : {};
}

async function serve(server: McpServer, setup: Setup): Promise<Server | undefined> {
  const { host } = setup;
  const options = { server, ...(await authOptions(setup)) };
  if (host === 'fastify') {
    const { mcpPlugin } = await import('mcp-mount/fastify');
    return listenOnFastify((app) => app.register(mcpPlugin, options));
  }
  if (host === 'express') {
    const { mcpMiddleware } = await import('mcp-mount/express');
    return listenOnExpress((app) => app.use(mcpMiddleware(options)));
  }
  if (host === 'node') return listenOnNode((await import('mcp-mount/node')).nodeHandler(options));
  if (host === 'fetch') {
    const handler = (await import('mcp-mount/fetch')).fetchHandler(options);
    return listenOnHono((app) => app.all('/mcp', (c) => handler(c.req.raw)));
  }
  const { serveStdio } = await import('mcp-mount/stdio');
  await serveStdio(server);
  return undefined;
}

export async function start(setup: Setup): Promise<Running> {
  const mcp = createServer(setup);
  return {
    http: await serve(mcp, setup),
    notifyToolsChanged: () => void mcp.notifyToolsChanged(),
    notifyResourceUpdated: (uri) => void mcp.notifyResourceUpdated(uri),
  };
}
