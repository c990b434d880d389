import { getRequestListener } from '@hono/node-server';
import { ZodJsonSchemaAdapter } from '@tmcp/adapter-zod';
import { HttpTransport } from '@tmcp/transport-http';
import { McpServer } from 'tmcp';
import { listenOnExpress, listenOnFastify } from './hosts.js';
import type { Running, Setup } from './types.js';
import * as shop from './workload.js';

function createServer(setup: Setup) {
  const server = new McpServer(shop.IDENTITY, {
    adapter: new ZodJsonSchemaAdapter(),
    capabilities: { tools: { listChanged: true }, resources: { subscribe: true } },
  });
  for (const { name, description, input } of shop.searchTools(setup)) {
    server.tool({ name, description, schema: input }, (args) => shop.textResult(shop.search(args)));
  }
  server.tool({ name: 'scan', description: '', schema: shop.scanInput }, ({ shelves }) => {
    for (let shelf = 1; shelf <= shelves; shelf++) server.progress(shelf, shelves);
    return shop.textResult('Scanned.');
  });
  server.tool({ name: 'order', description: '', schema: shop.orderInput }, () =>
    shop.textResult('Not ordered.'),
  );
  server.template({ name: 'book', description: '', uri: shop.BOOK_TEMPLATE }, (uri) => ({
    contents: [{ uri, text: 'A book.' }],
  }));
  return server;
}

export async function start(setup: Setup): Promise<Running> {
  const server = createServer(setup);
  const transport = new HttpTransport(server, { path: '/mcp' });
  // tmcp speaks Request and Response, and reads the body itself, so the host leaves it unparsed.
  const handle = getRequestListener(async (request) => (await transport.respond(request))!);
  const listening =
    setup.host === 'express'
      ? listenOnExpress((app) => app.post('/mcp', (req, res) => handle(req, res)))
      : listenOnFastify((app) => {
          app.addContentTypeParser('application/json', (_request, _body, done) => done(null));
          app.post('/mcp', (request, reply) => void handle(request.raw, reply.hijack().raw));
        });
  return {
    http: await listening,
    notifyToolsChanged: () => server.changed('tools'),
    notifyResourceUpdated: (uri) => server.changed('resource', uri),
  };
}
