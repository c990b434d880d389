import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { DATABASES } from '@mcp-mount/test-support/backends';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath, startProgram } from '@mcp-mount/test-support/programs';
import { YES } from '@mcp-mount/test-support/fleet/fleet';

const START = fileURLToPath(new URL('../../examples/cluster/start.ts', import.meta.url));

describe.skipIf(['nginx', 'curl'].some((name) => !programPath(name)))('the cluster example', () => {
  test.each(DATABASES)(
    'serves both eras from two replicas on $name, outlives one, and leaves nothing running',
    async ({ name }) => {
      const env = { ...process.env, PORT: '0' };
      const program = startProgram(
        process.execPath,
        ['--import', 'tsx', START, '--backend', name.toLowerCase()],
        { env, detached: true },
      );
      const [curl, url] = await program.waitFor(/^curl -s (\S+).*'$/m);
      const answeredBy = () => /\[(\w+)\] Found 3 books/.exec(execSync(curl, { encoding: 'utf8' }))[1];
      expect(new Set([answeredBy(), answeredBy()])).toEqual(new Set(['Fastify', 'Express']));

      const clients = await Promise.all(ERAS.map((era) => connectOfficial(url, { era })));
      await clients[0].callTool({ name: 'enable_recommendations' });
      for (const client of clients) {
        client.setRequestHandler('elicitation/create', () => YES);
        expect(textOf(await client.callTool({ name: 'order_book', arguments: { title: 'Dune' } }))).toMatch(
          'Ordered Dune',
        );
        expect(textOf(await client.callTool({ name: 'recommend_book' }))).toMatch("Try 'Dune'.");
      }

      const pids = [...program.output.matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid));
      process.kill(pids[1], 'SIGKILL');
      // A dying process can still accept a request, which nginx then must not send again.
      await expect.poll(() => existsSync(`/proc/${pids[1]}`)).toBe(false);
      expect([answeredBy(), answeredBy()]).toEqual(['Express', 'Express']);

      program.child.kill('SIGTERM');
      expect(await program.exited).toEqual([0, null]);
      for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
    },
  );
});
