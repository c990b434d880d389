import express from 'express';
import { mcpMiddleware } from 'mcp-mount/express';
import { createBookshop } from './server.js';

const server = createBookshop('Express', process.env.BACKEND_URL!);
const mcp = mcpMiddleware({ server });
// A replica that cannot reach its backend fails here, before it takes any traffic.
await server.start();
const httpServer = express().use(mcp).listen(Number(process.env.PORT), '127.0.0.1');

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    httpServer.close();
    void mcp.close();
  });
}
