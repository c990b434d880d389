import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { McpServer } from 'mcp-mount';
import { expect, onTestFinished } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { freePort } from '@mcp-mount/test-support/programs';
import { readCommand } from '@mcp-mount/cli/dist/arguments.js';
import { examine } from '@mcp-mount/cli/dist/check/check.js';

/** The options of a tool that draws no warning. */
export const COMPLETE = {
  title: 'Find books',
  description: 'Finds books.',
  annotations: { readOnlyHint: true, destructiveHint: false, openWorldHint: false },
};

export function createShop(options, tools = { find_books: COMPLETE }) {
  const mcp = new McpServer({ name: 'Shop', logger: recordingLogger(), ...options });
  for (const [name, tool] of Object.entries(tools)) mcp.tool(name, tool, () => 'Dune');
  return mcp;
}

function byLevel({ findings }) {
  const of = (level) => findings.filter((each) => each.level === level).map(({ message }) => message);
  return { errors: of('error'), warnings: of('warning') };
}

/** Gives the messages of the command's findings. It runs in this process, which is quicker. */
export async function check(url, args = []) {
  return byLevel(await examine(readCommand(['check', url, ...args])));
}

/** The same from the real command in a project's folder, with its exit code. */
export async function checkIn(project, url, args) {
  const { code, stdout } = await project.finish(['check', url, '--json', ...args]);
  return { code, ...byLevel(JSON.parse(stdout)) };
}

export const CLEAN = { errors: [], warnings: [] };
export const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

export const PASS = 'proxy_pass http://shop; proxy_set_header Host $host;';
/** The manual's lines for a mount with sign-in. */
export const DOCUMENTED = /^```nginx\n([^]*?)^```$/m
  .exec(readFileSync(new URL('../../../../docs/auth.md', import.meta.url), 'utf8'))[1]
  .replaceAll('127.0.0.1:3000', 'shop');

/** The inside of the manual's whole `server` block for replicas, sign-in and files. */
export const DOCUMENTED_WHOLE = /^### With sign-in and files$[^]*?listen 80;([^]*?)^}$/m.exec(
  readFileSync(new URL('../../../../docs/deploy.md', import.meta.url), 'utf8'),
)[1];

/** Starts replicas behind nginx, whose `locations` know them as `shop`. `mount(url)` gives one's options. */
export async function deploy({
  locations = `location / { ${PASS} }`,
  path = '/mcp',
  replicas = 1,
  mount,
} = {}) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}${path}`;
  const sites = [];
  while (sites.length < replicas)
    sites.push(await FASTIFY.start({ server: createShop(), publicUrl: url, ...mount?.(url) }));
  const upstream = sites.map((site) => `server 127.0.0.1:${site.port} max_fails=0;`).join(' ');
  await startNginx(
    () => `upstream shop { ${upstream} } server { listen 127.0.0.1:${port}; ${locations} }`,
    port,
  );
  return { url, sites };
}

/** A server that answers as a test says. Gives its origin. */
export async function serve(answer) {
  const server = createHttpServer(answer).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
