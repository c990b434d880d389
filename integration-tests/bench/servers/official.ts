import type { Server } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import {
  acceptedContent,
  createMcpHandler,
  createRequestStateCodec,
  inputRequired,
  McpServer,
  type McpHttpHandler,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { expressJson, listenOnExpress, listenOnFastify } from './hosts.js';
import type { Running, Setup } from './types.js';
import * as shop from './workload.js';

const CAPABILITIES = { tools: { listChanged: true }, resources: { subscribe: true } };
const codec = createRequestStateCodec<string>({ key: shop.SECRET });

async function order({ titles }: { titles: string[] }, { mcpReq }: ServerContext) {
  const state = titles.join();
  if (mcpReq.requestState<string>() === state) {
    const answers = titles.map((title) => acceptedContent(mcpReq.inputResponses, title, shop.confirmation));
    return shop.textResult(shop.order(answers.map((answer) => answer?.confirm === true)));
  }
  const ask = (title: string) =>
    inputRequired.elicit({ message: `Order ${title}?`, requestedSchema: shop.CONFIRMATION_FORM });
  const inputRequests = Object.fromEntries(titles.map((title) => [title, ask(title)]));
  return inputRequired({ inputRequests, requestState: await codec.mint(state) });
}

/** The SDK takes a factory, which it calls for each HTTP request. The schemas are made outside it. */
function serverFactory(setup: Setup): () => McpServer {
  const tools = shop.searchTools(setup);
  const search = (args: Parameters<typeof shop.search>[0]) => shop.textResult(shop.search(args));
  return () => {
    const server = new McpServer(shop.IDENTITY, { capabilities: CAPABILITIES, requestState: codec });
    for (const { name, description, input } of tools) {
      server.registerTool(name, { description, inputSchema: input }, search);
    }
    server.registerTool('scan', { inputSchema: shop.scanInput }, async ({ shelves }, { mcpReq }) => {
      const progressToken = mcpReq._meta?.progressToken ?? 0;
      for (let progress = 1; progress <= shelves; progress++) {
        const params = { progressToken, progress, total: shelves };
        await mcpReq.notify({ method: 'notifications/progress', params });
      }
      return shop.textResult('Scanned.');
    });
    server.registerTool('order', { inputSchema: shop.orderInput }, order);
    return server;
  };
}

function listen(handler: McpHttpHandler, host: Setup['host']): Promise<Server> {
  const handle = toNodeHandler(handler);
  if (host === 'fastify') {
    return listenOnFastify((app) =>
      app.post('/mcp', (request, reply) => void handle(request.raw, reply.hijack().raw, request.body)),
    );
  }
  return listenOnExpress(async (app) =>
    app.post('/mcp', await expressJson(), (req, res) => handle(req, res, req.body)),
  );
}

export async function start(setup: Setup): Promise<Running> {
  const { host } = setup;
  const factory = serverFactory(setup);
  const handler = createMcpHandler(factory, { maxSubscriptions: 100_000 });
  if (host === 'stdio') (await import('@modelcontextprotocol/server/stdio')).serveStdio(factory);
  return {
    http: host === 'stdio' ? undefined : await listen(handler, host),
    notifyToolsChanged: () => handler.notify.toolsChanged(),
    notifyResourceUpdated: (uri) => handler.notify.resourceUpdated(uri),
  };
}
