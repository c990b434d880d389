import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { openApiTools } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { clientOfDocument, echo, listen, newServer, textOf } from './support.js';

const folderOf = (name) => dirname(createRequire(import.meta.url).resolve(`${name}/package.json`));
const EXAMPLES = folderOf('@readme/oas-examples');
const examplesIn = (format) =>
  ['2.0', '3.0', '3.1'].flatMap((version) =>
    readdirSync(join(EXAMPLES, version, format))
      .filter((name) => name.endsWith(`.${format}`))
      .map((name) => join(version, format, name)),
  );

function countOperations(file) {
  const { paths = {} } = JSON.parse(readFileSync(file, 'utf8'));
  return Object.values(paths)
    .flatMap((item) => Object.keys(item))
    .filter((key) => /^(get|put|post|delete|options|head|patch|trace)$/.test(key)).length;
}

test.each(examplesIn('json'))(
  'each operation of %s is a tool that can be called, or is named',
  async (name) => {
    const file = join(EXAMPLES, name);
    const client = await clientOfDocument(file);
    const { tools } = await client.listTools();
    const skipped = client.warnings.filter((warning) => warning.includes('is not a tool'));
    expect(skipped.filter((warning) => !/its body is \w+\/xml/.test(warning))).toEqual([]);
    expect(tools.length + skipped.length).toBeGreaterThanOrEqual(countOperations(file));
    for (const tool of tools)
      expect(textOf(await client.callTool(tool.name))).not.toMatch(/^Internal error|URL's path/);
  },
);

test.each(['2.0/yaml/petstore.yaml', '3.0/yaml/petstore.yaml', '3.1/yaml/petstore.yaml'])(
  '%s places an order',
  async (name) => {
    const client = await clientOfDocument(join(EXAMPLES, name));
    const { structuredContent } = await client.callTool('placeOrder', { petId: 7 });
    expect(structuredContent).toMatchObject({ method: 'POST', url: '/store/order', body: '{"petId":7}' });
  },
);

describe("GitHub's document", () => {
  const file = join(folderOf('@octokit/openapi'), 'generated/api.github.com.json');
  let site;
  let count;

  beforeSuite(async () => {
    const server = newServer();
    for (const tool of await openApiTools({
      document: file,
      baseUrl: await listen(echo),
      include: () => true,
    }))
      server.addTool(tool);
    site = await FASTIFY.start({ server });
    count = countOperations(file);
  });

  async function namesListedBy(client) {
    const names = [];
    let cursor;
    do {
      const page = await client.listTools({ cursor });
      names.push(...page.tools.map(({ name }) => name));
      cursor = page.nextCursor;
    } while (cursor);
    return new Set(names);
  }

  test.each(ERAS)('the official client lists every operation, and calls one (%s)', async (era) => {
    const client = await connectOfficial(site.url, { era });
    expect(count).toBeGreaterThan(1100);
    expect((await namesListedBy(client)).size).toBe(count);
    const args = { owner: 'octo', repo: 'cat', title: 'Bug', labels: ['a'] };
    expect(
      (await client.callTool({ name: 'issues_create', arguments: args })).structuredContent,
    ).toMatchObject({
      url: '/repos/octo/cat/issues',
      body: '{"title":"Bug","labels":["a"]}',
    });
  });

  test('so does version 1 of the SDK', async () => {
    const client = new Client({ name: 'old', version: '1.0.0' });
    whenFinished(() => client.close());
    await client.connect(new StreamableHTTPClientTransport(new URL(site.url)));
    expect((await namesListedBy(client)).size).toBe(count);
  });
});
