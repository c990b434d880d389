import type { FastifyInstance, FastifyRequest } from 'fastify';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import { listenOnFastify } from './hosts.js';
import type { Running, Setup } from './types.js';
import { IDENTITY, RESOURCE, SECRET, scopeNames } from './workload.js';

// An app with one REST route for signed-in tenants. The floor is that app alone, and ours serves the route as a tool.

interface Caller {
  readonly tenant?: string | undefined;
  readonly expiresAt?: number | undefined;
}

const schema = {
  params: { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] },
  querystring: { type: 'object', properties: { currency: { enum: ['EUR', 'USD'] } } },
};

function addRoute(
  app: FastifyInstance,
  issuer: string,
  toolCaller?: (request: object) => Caller | null,
): void {
  const keys = createRemoteJWKSet(new URL(`${issuer}/jwks`));
  const callers = new Map<string, Caller>();

  async function callerOf({ headers: { authorization = '' } }: FastifyRequest): Promise<Caller> {
    const known = callers.get(authorization);
    if (known && known.expiresAt! * 1000 > Date.now()) return known;
    const token = authorization.slice('Bearer '.length);
    const { payload } = await jwtVerify(token, keys, { issuer, audience: RESOURCE });
    const caller = { tenant: payload.tenant as string, expiresAt: payload.exp };
    callers.set(authorization, caller);
    return caller;
  }

  app.get<{ Params: { id: number }; Querystring: { currency?: string } }>(
    '/orders/:id',
    { schema, config: { mcp: { name: 'get_order', scopes: scopeNames(1) } } },
    async (request) => {
      const { tenant } = toolCaller?.(request) ?? (await callerOf(request));
      const lines = ['Dune', 'Emma', 'Ulysses'].map((title) => ({ title, quantity: 1, cents: 1250 }));
      return { id: request.params.id, tenant, state: 'shipped', currency: request.query.currency, lines };
    },
  );
}

async function addMcp(app: FastifyInstance, issuer: string): Promise<void> {
  const { McpServer, memoryBackend } = await import('mcp-mount');
  const { jwtVerifier } = await import('mcp-mount/auth');
  const { mcpPlugin } = await import('mcp-mount/fastify');
  const { rateLimit } = await import('mcp-mount/limits');
  const { resultPages } = await import('mcp-mount/results');
  const { mcpCaller, routeTools } = await import('mcp-mount/routes');
  const outcomes = new Map<string, number>();
  const server = new McpServer({
    ...IDENTITY,
    secrets: [SECRET],
    backend: memoryBackend(),
    onCall: ({ outcome }) => outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1),
    extensions: [rateLimit({ limit: 1e9 }), resultPages()],
  });
  const verify = jwtVerifier({ issuer, jwksUrl: `${issuer}/jwks`, tenantClaim: 'tenant' });
  await app.register(routeTools, { server });
  addRoute(app, issuer, mcpCaller);
  await app.register(mcpPlugin, {
    server,
    publicUrl: RESOURCE,
    auth: { verify, authorizationServers: [issuer] },
  });
}

export async function start({ library, issuer }: Setup): Promise<Running> {
  const http = await listenOnFastify((app) => (library === 'floor' ? addRoute : addMcp)(app, issuer!));
  return { http, notifyToolsChanged() {}, notifyResourceUpdated() {} };
}
