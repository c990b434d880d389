import { once } from 'node:events';
import { createServer } from 'node:http';
import { McpServer } from 'mcp-mount';
import { openApiTools } from 'mcp-mount/routes';
import { createTestClient } from 'mcp-mount/testing';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { recordingLogger } from '@mcp-mount/test-support/logger';

export const textOf = (result) => result.content[0].text;

/** A server whose log is kept in `logger.lines`. */
export function newServer(options) {
  const logger = { ...recordingLogger(), debug() {} };
  return Object.assign(new McpServer({ name: 'routes', logger, ...options }), { logger });
}

export async function clientOf(server, options) {
  const client = await createTestClient(server, options);
  whenFinished(() => client.close());
  const listed = async () =>
    Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  return Object.assign(client, { listed, lines: server.logger?.lines });
}

export function clientOfTools(tools, options) {
  const server = newServer();
  for (const tool of tools) server.addTool(tool);
  return clientOf(server, options);
}

/** Serves a listener on loopback, and gives its URL. */
export async function listen(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Answers with the request as it arrived. */
export async function echo(req, res) {
  const body = Buffer.concat(await req.toArray()).toString();
  res.setHeader('content-type', 'application/json');
  res.end(JSON.stringify({ method: req.method, url: req.url, headers: req.headers, body }));
}

export const documentOf = (paths, more) => ({
  openapi: '3.0.3',
  info: { title: 'Test', version: '1' },
  paths,
  ...more,
});

export const STRING = { type: 'string' };
export const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
export const object = (properties, required) => ({
  type: 'object',
  properties,
  ...(required && { required }),
});

export const jsonBody = (schema) => ({ required: true, content: { 'application/json': { schema } } });

/** A document whose one operation, `post`, takes this JSON body. */
export const posting = (schema, schemas) =>
  documentOf(
    { '/it': { post: { operationId: 'post', requestBody: jsonBody(schema) } } },
    { components: { schemas } },
  );

/** A client for all operations of a document. `warnings` are those of start-up. */
export async function clientOfDocument(document, options = { app: echo }) {
  const logger = recordingLogger();
  const tools = await openApiTools({ document, include: () => true, logger, ...options });
  return Object.assign(await clientOfTools(tools), { warnings: logger.lines.map(({ message }) => message) });
}

/** Both ways to reach a listener, as options of `openApiTools`. */
export const WAYS = [
  { name: 'in process', reach: async (app) => ({ app }) },
  { name: 'over HTTP', reach: async (app) => ({ baseUrl: await listen(app) }) },
];
