// A program of its own, since `Register` holds for all of a program. Checked by `npm run types`, and never run.
import express, { type Request } from 'express';
import Fastify, { type FastifyRequest } from 'fastify';
import { defineTool, McpServer, type IdentifyAuthOptions } from 'mcp-mount';
import { jwtVerifier } from 'mcp-mount/auth';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { appLogin } from 'mcp-mount/login';
import { createTestClient } from 'mcp-mount/testing';
import { expectTypeOf } from 'vitest';

interface User {
  plan: 'free' | 'pro';
}
interface SignedIn extends FastifyRequest {
  account: User;
}

declare module 'mcp-mount' {
  interface Register {
    request: SignedIn;
    claims: User;
  }
}

const mcp = new McpServer({ name: 'registered' });

mcp.tool('handler', { visible: (auth) => auth?.claims.plan === 'pro' }, (_args, ctx) => {
  expectTypeOf(ctx.requestContext.request).toEqualTypeOf<SignedIn | null>();
  expectTypeOf(ctx.auth!.claims).toEqualTypeOf<User>();
});
defineTool('defined', {}, (_args, ctx) => void expectTypeOf(ctx.auth!.claims).toEqualTypeOf<User>());
// @ts-expect-error There is no such claim.
mcp.tool('visible', { visible: (auth) => auth?.claims.role === 'admin' }, () => 'ok');

mcp.use((ctx, next) => {
  expectTypeOf(ctx.requestContext.request).toEqualTypeOf<SignedIn | null>();
  expectTypeOf(ctx.auth!.claims).toEqualTypeOf<User>();
  return next();
});

await Fastify().register(mcpPlugin, {
  server: mcp,
  auth: { identify: (request) => ({ subject: 'ada', claims: request.account }) },
});
export const apart: IdentifyAuthOptions = { identify: (request) => ({ subject: request.account.plan }) };
// @ts-expect-error These claims are not a user's.
export const wrong: IdentifyAuthOptions = { identify: () => ({ subject: 'ada', claims: { plan: 1 } }) };

// Another host keeps its own request.
express().use(
  mcpMiddleware({
    server: mcp,
    auth: { identify: (request) => void expectTypeOf(request).toEqualTypeOf<Request>() },
  }),
);

const verify = jwtVerifier({ issuer: 'https://id.example', jwksUrl: 'https://id.example/keys' });
await Fastify().register(mcpPlugin, { server: mcp, auth: { verify, authorizationServers: [] } });

await createTestClient(mcp, { auth: { subject: 'ada', claims: { plan: 'pro' } } });
// @ts-expect-error These claims are not a user's.
await createTestClient(mcp, { auth: { subject: 'ada', claims: { plan: 'gold' } } });

const login = appLogin({
  identify: (request) => ({ subject: request.id, claims: request.account }),
  loginUrl: (returnTo) => `/login?next=${returnTo}`,
  recheck: (auth) => (auth.claims.plan === 'pro' ? auth : null),
});
await Fastify().register(mcpPlugin, { server: mcp, auth: login });
