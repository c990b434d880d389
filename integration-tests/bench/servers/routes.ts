import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { getHeapStatistics } from 'node:v8';
import Fastify from 'fastify';
import { defineTool, McpServer, toolResult } from 'mcp-mount';
import { openApiTools, routeTools } from 'mcp-mount/routes';
import { toolSearch } from 'mcp-mount/search';
import { createTestClient, type TestClient } from 'mcp-mount/testing';
import { obey } from '../harness/obey.js';

// A process for the cases of routes, search and a first list. Its client is in the process, so no HTTP cost hides theirs.

const GITHUB = createRequire(import.meta.url).resolve('@octokit/openapi/generated/api.github.com.json');
const QUERIES = [
  'create an issue',
  'list the open pull requests of a repository',
  'who are the members of this organization?',
  'delete a workflow run and its logs',
];

function cpuMicros(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** Mean CPU time, in microseconds. */
async function timed(count: number, work: (index: number) => Promise<void>): Promise<number> {
  const before = cpuMicros();
  for (let index = 0; index < count; index++) await work(index);
  return (cpuMicros() - before) / count;
}

async function startApp() {
  const mcp = new McpServer({ name: 'Routes' });
  const app = Fastify();
  await app.register(routeTools, { server: mcp });
  const id = { type: 'string' };
  const fields = { type: 'string' };
  const schema = {
    params: { type: 'object', properties: { id } },
    querystring: { type: 'object', properties: { fields } },
  };
  const project = { id: '7', name: 'Dune', open: 3 };
  app.get('/projects/:id', { schema, config: { mcp: { name: 'route' } } }, () => project);
  mcp.tool('plain', { input: { type: 'object', properties: { id, fields } } }, () =>
    toolResult({ structuredContent: project }),
  );
  await app.ready();
  return { app, client: await createTestClient(mcp) };
}

async function serveGitHub(mcp: McpServer): Promise<TestClient> {
  const tools = await openApiTools({ document: GITHUB, baseUrl: 'http://127.0.0.1:1', include: () => true });
  for (const tool of tools) mcp.addTool(tool);
  return createTestClient(mcp);
}

/** No two have the same schema, as when each is made from a row of a database. */
function plainTool(index: number) {
  const properties = {
    title: { type: 'string', description: `The title of a record of kind ${index}.` },
    priority: { type: 'integer', minimum: 1, maximum: 5 },
    state: { type: 'string', enum: ['open', 'done', `state_${index}`] },
    [`field_${index}`]: { type: 'array', items: { type: 'string' } },
  };
  const input = { type: 'object', properties, required: ['title'] } as const;
  return defineTool(
    `create_${index}`,
    { description: `Create a record of kind ${index}.`, input },
    () => 'Created.',
  );
}

let site: Awaited<ReturnType<typeof startApp>> | undefined;
let github: TestClient | undefined;

async function call(name: string): Promise<void> {
  const { structuredContent } = await site!.client.callTool(name, { id: '7', fields: 'name' });
  assert.equal((structuredContent as { name: string }).name, 'Dune');
}

const commands = {
  async routeTool(count: number): Promise<number> {
    site ??= await startApp();
    return timed(count, () => call('route'));
  },

  async plainToolAndInject(count: number): Promise<number> {
    const { app } = (site ??= await startApp());
    return timed(count, async () => {
      await call('plain');
      assert.equal((await app.inject('/projects/7?fields=name')).statusCode, 200);
    });
  },

  /** The heap is read before any collection is forced, so it still holds the parsed document. */
  async loadGitHub(): Promise<{ cpuMs: number; heapBytes: number }> {
    const before = cpuMicros();
    github = await serveGitHub(new McpServer({ name: 'GitHub' }));
    assert.ok((await github.listTools()).tools.length > 1100);
    return { cpuMs: (cpuMicros() - before) / 1000, heapBytes: getHeapStatistics().used_heap_size };
  },

  /** The time holds the source's load, the list, and the client's reading of it. */
  async firstList(tools: number): Promise<number> {
    const mcp = new McpServer({ name: 'Tenants' });
    mcp.source('records', { key: () => 'acme' }, () =>
      Array.from({ length: tools }, (_, index) => plainTool(index)),
    );
    const client = await createTestClient(mcp);
    return timed(1, async () => assert.equal((await client.listTools()).tools.length, tools));
  },

  async search(count: number): Promise<number> {
    const client = (github ??= await serveGitHub(
      new McpServer({ name: 'GitHub', extensions: [toolSearch()] }),
    ));
    return timed(count, async (index) => {
      const { structuredContent } = await client.callTool('search_tools', {
        query: QUERIES[index % QUERIES.length],
      });
      assert.equal((structuredContent as { tools: unknown[] }).tools.length, 5);
    });
  },
};

export type RoutesCommands = typeof commands;
obey(commands);
