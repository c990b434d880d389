import { createHash } from 'node:crypto';
import multipart from '@fastify/multipart';
import { McpServer } from 'mcp-mount';
import { files } from 'mcp-mount/files';
import { mcpCaller, routeTools } from 'mcp-mount/routes';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { freePort } from '@mcp-mount/test-support/programs';

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/**
 * Starts an app on a port that its `publicUrl` names. `setUp(app, mcp)` declares routes and tools, `server` goes to
 * `McpServer`, `mount` to the host, and the rest to `files`.
 */
export async function startSite(setUp, { host = FASTIFY, server, mount, ...options } = {}) {
  const logger = recordingLogger();
  const mcp = new McpServer({ name: 'Tracker', logger, extensions: [files(options)], ...server });
  const port = await freePort();
  async function before(app) {
    if (host === FASTIFY) {
      await app.register(multipart, { limits: { fileSize: Infinity } });
      await app.register(routeTools, { server: mcp });
    }
    await setUp(app, mcp);
  }
  const site = await host.start({
    server: mcp,
    port,
    publicUrl: `http://127.0.0.1:${port}/mcp`,
    before,
    ...mount,
  });
  async function call(name, args, clientOptions) {
    const client = await site.connect(clientOptions);
    return (await client.request('tools/call', { name, arguments: args })).result;
  }
  async function link(...args) {
    const { content } = await call(...args);
    if (content[0].type !== 'resource_link') throw new Error(content[0].text);
    return content[0].uri;
  }
  return { ...site, logger, call, link };
}

/** Declares the tool `attach`, and gives the list of the files that its route has received whole. */
export function attachRoute(app, mcp, schema) {
  const received = [];
  const config = { mcp: { name: 'attach', title: 'Attach a file', upload: 'file', ...mcp } };
  app.post('/cards/:id/files', { config, schema }, async (request, reply) => {
    const file = await request.file();
    const bytes = await file.toBuffer();
    if (request.params.id === 'locked') return reply.code(409).send({ message: 'The card is <locked>.' });
    const fields = Object.values(file.fields).filter(({ type }) => type === 'field');
    received.push({
      id: request.params.id,
      name: file.filename,
      type: file.mimetype,
      digest: sha256(bytes),
      fields: Object.fromEntries(fields.map(({ fieldname, value }) => [fieldname, value])),
      subject: mcpCaller(request)?.subject,
    });
    return received.at(-1);
  });
  return received;
}

export function formOf(content, { field = 'file', name = 'notes.txt', type = 'text/plain' } = {}) {
  const form = new FormData();
  form.append(field, new Blob([content], { type }), name);
  return form;
}

export const post = (url, body) => fetch(url, { method: 'POST', body });
export const statusOf = async (url, init) => (await fetch(url, init)).status;
