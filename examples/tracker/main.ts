import cookie from '@fastify/cookie';
import formbody from '@fastify/formbody';
import session from '@fastify/session';
import Fastify from 'fastify';
import { serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import { mcpPlugin } from 'mcp-mount/fastify';
import { routeTools } from 'mcp-mount/routes';
import { randomBytes } from 'node:crypto';
import { api } from './app/api.js';
import { db } from './app/db.js';
import { addDemoData, DEMO_PASSWORD } from './app/demo-data.js';
import { pages } from './app/pages.js';
import { connectedApps } from './mcp/connected-apps.js';
import { login } from './mcp/login.js';
import { mcp } from './mcp/server.js';

const port = Number(process.env.PORT || 3000);
const origin = `http://127.0.0.1:${port}`;
const mcpUrl = `${origin}/mcp`;

const app = Fastify({ logger: { level: 'warn' } });
app.setValidatorCompiler(validatorCompiler);
app.setSerializerCompiler(serializerCompiler);
app.addHook('onClose', () => db.close());
// Otherwise the Back button would show a user's pages and cards after their log-out.
app.addHook('onRequest', async (_request, reply) => void reply.header('cache-control', 'no-store'));

await app.register(formbody);
await app.register(cookie);
await app.register(session, {
  secret: randomBytes(32).toString('hex'),
  saveUninitialized: false,
  // A lax cookie comes along when a client sends its user here, but not with another site's form.
  cookie: { sameSite: 'lax', secure: 'auto' },
});

await app.register(mcpPlugin, { server: mcp, publicUrl: mcpUrl, auth: login });
await app.register(routeTools, { server: mcp });
await app.register(api, { prefix: '/api' });
await app.register(pages, { mcpUrl });
await app.register(connectedApps);

await addDemoData();
await app.listen({ host: '127.0.0.1', port });
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void app.close());

console.log(`The tracker is at ${origin}
Its MCP endpoint is ${mcpUrl}
Log in as admin@acme.example or admin@globex.example, with the password "${DEMO_PASSWORD}".`);
