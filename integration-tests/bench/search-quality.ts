import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineTool, McpServer, type Definition } from 'mcp-mount';
import { openApiTools } from 'mcp-mount/routes';
import { toolSearch } from 'mcp-mount/search';
import { createTestClient } from 'mcp-mount/testing';

// Prints how often `search_tools` finds the right tools for the requests of two public data sets.
// Its argument is a folder that holds clones of HowieHwong/MetaTool and Yifan-Song793/RestGPT.

interface DataSet {
  readonly tools: readonly Definition<'tool'>[];
  readonly requests: readonly { query: string; wanted: readonly (string | undefined)[] }[];
}

const folder = process.argv[2] ?? '.';
const read = (path: string): string => readFileSync(join(folder, path), 'utf8');

function metaTool(): DataSet {
  const nameOf = (plugin: string): string => plugin.replace(/[^\w-]/g, '_');
  const plugins = JSON.parse(read('MetaTool/dataset/plugin_des.json')) as Record<string, string>;
  const rows = read('MetaTool/dataset/data/all_clean_data.csv').matchAll(
    /^(?:"((?:[^"]|"")*)"|(.*)),(.+)$/gm,
  );
  return {
    tools: Object.entries(plugins).map(([name, description]) =>
      defineTool(nameOf(name), { description }, () => ''),
    ),
    requests: [...rows].slice(1).map(([, quoted, plain, plugin]) => ({
      query: plain ?? quoted!.replaceAll('""', '"'),
      wanted: [nameOf(plugin!)],
    })),
  };
}

async function restGpt(api: string): Promise<DataSet> {
  const labels: string[] = [];
  const tools = await openApiTools({
    document: join(folder, `RestGPT/specs/${api}_oas.json`),
    baseUrl: 'http://127.0.0.1:1',
    include: ({ method, path }) => labels.push(`${method} ${path}`) > 0,
  });
  if (tools.length !== labels.length) throw new Error(`Some operations of ${api} are no tools.`);
  const rows = JSON.parse(read(`RestGPT/datasets/${api}.json`)) as { query: string; solution: string[] }[];
  const requests = rows.map(({ query, solution }) => ({
    query,
    wanted: [...new Set(solution)].map((label) => tools[labels.indexOf(label.trim())]?.name),
  }));
  return { tools, requests };
}

/** The share of a request's right tools that are in the top five, as a mean over the requests. */
async function report(title: string, { tools, requests }: DataSet): Promise<void> {
  const server = new McpServer({ name: 'Search', extensions: [toolSearch()] });
  for (const tool of tools) server.addTool(tool);
  const client = await createTestClient(server);
  let sum = 0;
  for (const { query, wanted } of requests) {
    const { structuredContent } = await client.callTool('search_tools', { query, limit: 5 });
    const found = (structuredContent as { tools: { name: string }[] }).tools.map(({ name }) => name);
    sum += wanted.filter((name) => found.includes(name!)).length / wanted.length;
  }
  await client.close();
  const percent = ((100 * sum) / requests.length).toFixed(2);
  console.log(`${title}: ${tools.length} tools, ${requests.length} requests, ${percent}%`);
}

await report('MetaTool', metaTool());
await report('RestGPT, Spotify', await restGpt('spotify'));
await report('RestGPT, TMDB', await restGpt('tmdb'));
