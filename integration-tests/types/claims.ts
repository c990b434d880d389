// An app that registers nothing. Checked by `npm run types`, and never run.
import Fastify from 'fastify';
import { McpServer, type AuthInput, type TokenVerifier } from 'mcp-mount';
import { jwtVerifier } from 'mcp-mount/auth';
import { mcpPlugin } from 'mcp-mount/fastify';
import { createTestClient } from 'mcp-mount/testing';
import { expectTypeOf } from 'vitest';

interface User {
  plan: string;
}
declare const user: User;

const mcp = new McpServer({ name: 'unregistered' });
mcp.tool('types', {}, (_args, ctx) => {
  expectTypeOf(ctx.requestContext.request).toEqualTypeOf<unknown>();
  expectTypeOf(ctx.auth!.claims).toEqualTypeOf<Readonly<Record<string, unknown>>>();
});

export const caller: AuthInput = { subject: 'ada', claims: user };
export const verify: TokenVerifier = () => ({ subject: 'ada', claims: user });
await Fastify().register(mcpPlugin, {
  server: mcp,
  auth: { identify: () => ({ subject: 'ada', claims: user }) },
});
await createTestClient(mcp, { auth: { subject: 'ada', claims: user } });
// @ts-expect-error Claims are an object.
await createTestClient(mcp, { auth: { subject: 'ada', claims: 'admin' } });

const verifyJwt = jwtVerifier({ issuer: 'https://id.example', jwksUrl: 'https://id.example/keys' });
const verified = await verifyJwt('token', { resource: 'https://shop.example/mcp' });
expectTypeOf(verified?.claims?.['org']).toEqualTypeOf<unknown>();
