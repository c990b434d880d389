// Serves a module's `createServer` on stdio. Tests start many of these, and a bundle loads in under half of tsx's time.
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serveStdio } from 'mcp-mount/stdio';
import { build } from 'rolldown';

const [moduleUrl, settings] = process.argv.slice(2);
const { serverOptions, mountOptions } = JSON.parse(settings);

// Test support and the examples are TypeScript, so they go into the bundle.
const isPackage = (id) =>
  !id.startsWith('.') && !isAbsolute(id) && !/^@mcp-mount\/(test-support|examples)\//.test(id);
const { output } = await build({
  input: fileURLToPath(moduleUrl),
  external: isPackage,
  transform: { define: { 'import.meta.url': JSON.stringify(moduleUrl) } },
  output: { paths: (id) => import.meta.resolve(id), footer: `//# sourceURL=${moduleUrl}` },
  write: false,
});
const { createServer } = await import(`data:text/javascript,${encodeURIComponent(output[0].code)}`);
await serveStdio(createServer(serverOptions), mountOptions);
