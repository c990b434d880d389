import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS } from '@mcp-mount/test-support/messages';
import { createServer } from '../servers/library.js';

const METHODS = [
  'tools/list',
  'tools/call',
  'resources/list',
  'resources/templates/list',
  'resources/read',
  'resources/subscribe',
  'resources/unsubscribe',
  'prompts/list',
  'prompts/get',
  'completion/complete',
  'logging/setLevel',
];

/** Mostly what fits, so that requests get past the first check. */
const orAnything = (fitting) => fc.oneof({ arbitrary: fitting, weight: 3 }, fc.jsonValue({ maxDepth: 2 }));
const oneOf = (...values) => orAnything(fc.constantFrom(...values));
const someOf = (members) => fc.record(members, { requiredKeys: [] });

const name = oneOf('bare', 'detailed', 'review', 'title', 'name', '__proto__', 'toString');
const uri = oneOf('books://title/a', 'books://search?q=%', 'authors://{country}/{name}', 'files:///\ud800');
const args = orAnything(someOf({ title: oneOf(''), stars: oneOf('5', ''), toString: oneOf('a') }));
const params = fc.record({
  name,
  uri,
  arguments: args,
  cursor: oneOf(undefined),
  level: oneOf('info'),
  ref: orAnything(fc.record({ type: oneOf('ref/prompt', 'ref/resource'), name, uri })),
  argument: orAnything(fc.record({ name, value: oneOf('D') })),
  context: orAnything(someOf({ arguments: args })),
  _meta: someOf({ progressToken: oneOf(1) }),
});

test.each(ERAS)(
  'whatever its params, a %s request is answered and nothing unexpected is thrown',
  async (era) => {
    const logger = recordingLogger();
    const client = await (await FASTIFY.start({ server: createServer({ logger }) })).connect({ era });
    const property = fc.asyncProperty(fc.constantFrom(...METHODS), params, async (method, sent) => {
      const reply = await client.request(method, sent, { id: 1 });
      expect([reply.id, logger.lines.filter(({ level }) => level === 'error')]).toEqual([1, []]);
    });
    await fc.assert(property, { seed: 2, numRuns: 400 });
  },
);
