// A server that needs each library that the package loads late. It is compiled and bundled in many ways.
import fastify, { type FastifyRequest } from 'fastify';
import { McpServer, memoryBackend } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { jwtVerifier } from 'mcp-mount/auth';
import { mcpPlugin } from 'mcp-mount/fastify';
import { appLogin } from 'mcp-mount/login';
import { z } from 'zod';
import { entries } from './entries.js';

declare module 'mcp-mount' {
  interface Register {
    request: FastifyRequest;
    claims: { plan: string };
  }
}

const mcp = new McpServer({ name: 'Shop', backend: memoryBackend() });

mcp.tool('entries', {}, () => JSON.stringify(entries.map((entry) => Object.keys(entry).sort())));
mcp.tool('whoami', { input: z.object({ greeting: z.string() }) }, ({ greeting }, ctx) => {
  const plan: string | undefined = ctx.auth?.claims.plan;
  // @ts-expect-error The types have been found, so a claim that is not registered is refused.
  if (ctx.auth?.claims.role) return 'A role';
  return [greeting.toUpperCase(), plan, ctx.requestContext.request?.method].join(' ');
});
mcp.tool(
  'subscribe',
  { input: { type: 'object', properties: { email: { type: 'string', format: 'email' } } } },
  async (_args, ctx) => {
    const answer = await ctx.elicit('Sure?', { type: 'object', properties: { sure: { type: 'boolean' } } });
    const { model } = await ctx.session.createMessage({ messages: [], maxTokens: 10 });
    return JSON.stringify([answer, model]);
  },
);
mcp.tool('chart', { view: defineView('ui://shop/chart', {}, () => '<p>'), visibility: ['model'] }, () => '');

async function main(issuer: string, jwksUrl: string, publicUrl: string): Promise<void> {
  const app = fastify();
  const auth = { verify: jwtVerifier({ issuer, jwksUrl }), authorizationServers: [issuer] };
  await app.register(mcpPlugin, { server: mcp, publicUrl, auth });
  const login = appLogin({
    identify: () => null,
    loginUrl: () => '/login',
    recheck: (auth) => auth,
    scopes: { read: 'Read' },
  });
  await app.register(mcpPlugin, {
    server: mcp,
    path: '/own',
    publicUrl: 'https://shop.example/own',
    auth: login,
  });
  console.log(`Listening at ${await app.listen({ port: 0, host: '127.0.0.1' })}/mcp`);
}

void main(process.argv[2], process.argv[3], process.argv[4]);
