import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { freePort, programPath, startProgram } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { formOf, post, sha256 } from './support/site.js';

const MIB = 1024 * 1024;
const MAIN = fileURLToPath(new URL('support/app-main.js', import.meta.url));
const [, LOCATION] = /```nginx\n([^]*?)```/.exec(
  readFileSync(new URL('../../../docs/files.md', import.meta.url), 'utf8'),
);

async function start(framework) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}/mcp`;
  const app = startProgram(process.execPath, ['--expose-gc', MAIN, framework, url]);
  const [, appPort] = await app.waitFor(/port (\d+)/);
  const config = `
    proxy_set_header Host $host;
    upstream shop { server 127.0.0.1:${appPort}; }
    server { listen 127.0.0.1:${port}; location /mcp { proxy_pass http://shop; } ${LOCATION} }`;
  await startNginx(() => config, port);
  return {
    link: async (name, args) => (await new HttpWireClient(url).call(name, args)).content[0].uri,
    report: async () => (await fetch(`http://127.0.0.1:${appPort}/memory`)).json(),
  };
}

function expectLevel({ leastBytes, mostBytes }) {
  expect(mostBytes - leastBytes).toBeGreaterThan(0);
  expect(mostBytes - leastBytes).toBeLessThan(16 * MIB);
}

describe.runIf(programPath('nginx')).each(['fastify', 'express'])(
  "%s, behind the guide's nginx",
  (framework) => {
    test('gives a client that pauses a large download whole, with level memory', async () => {
      const { link, report } = await start(framework);
      const response = await fetch(await link('export', { size: '128' }));
      // Nothing is read until the route has stood still for several requests, or has written all.
      for (let last, calm = 0; calm < 5;) {
        const { sentChunks } = await report();
        calm = sentChunks === last ? calm + 1 : 0;
        last = sentChunks;
      }
      const hash = createHash('sha256');
      let size = 0;
      for await (const chunk of response.body) {
        size += chunk.length;
        hash.update(chunk);
      }
      const { sentDigest, ...memory } = await report();
      expect([size, hash.digest('hex')]).toEqual([128 * MIB, sentDigest]);
      expectLevel(memory);
    });

    test('gives a slow route an upload at the limit whole, with level memory, and refuses a larger one', async () => {
      const { link, report } = await start(framework);
      const url = await link('attach');
      const refused = await post(url, formOf(Buffer.alloc(101 * MIB)));
      expect([refused.status, await refused.text()]).toEqual([413, expect.stringContaining('100 MiB')]);
      const bytes = randomBytes(100 * MIB);
      const { structuredContent } = await (await post(url, formOf(bytes))).json();
      expect(structuredContent).toMatchObject({ size: bytes.length, digest: sha256(bytes) });
      expectLevel(await report());
    });
  },
);
