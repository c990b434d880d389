import { fileURLToPath } from 'node:url';
import { modern } from '@mcp-mount/test-support/deploy-calls';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { jsonOf } from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';

const MAIN = fileURLToPath(new URL('small-heap-main.js', import.meta.url));

/** Serves the depot in a process with a small heap. With `hasAuth`, the header `x-user` names the caller. */
export async function startSmall(host, { heapMb = 256, hasAuth = false, openFiles = '$(ulimit -n)' } = {}) {
  const node = [process.execPath, `--max-old-space-size=${heapMb}`, '--expose-gc', '--import', 'tsx'];
  const limited = `ulimit -n ${openFiles} && exec "$@"`;
  const program = startProgram('sh', ['-c', limited, 'sh', ...node, MAIN, host, String(hasAuth)]);
  const [url, port] = await program.waitFor(/http:\S+:(\d+)\/mcp/);
  const memory = async () =>
    jsonOf((await fetchHttp(url, modern('tools/call', { name: 'memory' }))).body.result);
  return { program, url, port: Number(port), memory };
}
