import { fileURLToPath } from 'node:url';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { jsonOf } from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';
import { modern } from '@mcp-mount/test-support/deploy-calls';

const MAIN = fileURLToPath(new URL('small-heap-main.js', import.meta.url));

/** Serves the depot in a process with a heap of 256 MB. With `hasAuth`, the header `x-user` names the caller. */
export async function startSmall(host, { hasAuth = false } = {}) {
  const flags = ['--max-old-space-size=256', '--expose-gc', '--import', 'tsx'];
  const program = startProgram(process.execPath, [...flags, MAIN, host, String(hasAuth)]);
  const [url, port] = await program.waitFor(/http:\S+:(\d+)\/mcp/);
  const memory = async () =>
    jsonOf((await fetchHttp(url, modern('tools/call', { name: 'memory' }))).body.result);
  return { program, url, port: Number(port), memory };
}
