import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { McpServer } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { jsonOf, textOf } from '@mcp-mount/test-support/messages';

// We read what these libraries say of their schemas, so each is tried at both ends of its range.

const require = createRequire(import.meta.url);
const isEven = (n) => n % 2 === 0;

/** For each library: a closed object with a refinement, an open one, and one that JSON cannot carry. */
const LIBRARIES = {
  async zod(suffix) {
    const { z } = await import(`zod${suffix}`);
    const n = z.number().refine(async (value) => isEven(value));
    return {
      closed: z.object({ n, counts: z.partialRecord(z.enum(['a', 'b']), n).optional() }),
      open: z.looseObject({ n }),
      dated: z.object({ at: z.date() }),
    };
  },
  async valibot(suffix) {
    const v = await import(`valibot${suffix}`);
    const { toStandardJsonSchema } = await import(`@valibot/to-json-schema${suffix}`);
    const n = v.pipe(v.number(), v.check(isEven));
    return {
      closed: toStandardJsonSchema(v.object({ n })),
      open: toStandardJsonSchema(v.looseObject({ n })),
      dated: toStandardJsonSchema(v.object({ at: v.date() })),
    };
  },
  async arktype(suffix) {
    const { type } = await import(`arktype${suffix}`);
    return {
      closed: type({ n: 'number % 2' }),
      open: type({ n: 'number', '[string]': 'unknown' }),
      dated: type({ at: 'Date' }),
    };
  },
  async typebox(suffix) {
    const { default: Type } = await import(`typebox${suffix}`);
    const n = Type.Refine(Type.Number(), isEven);
    return { closed: Type.Object({ n }), open: Type.Object({ n }, { additionalProperties: true }) };
  },
};

describe.each(Object.keys(LIBRARIES))('%s', (library) => {
  test.each([
    ['oldest', '-oldest'],
    ['newest', ''],
  ])('keeps a tool to its schemas in its %s version', async (_end, suffix) => {
    const { closed, open, dated } = await LIBRARIES[library](suffix);
    const mcp = new McpServer({ name: 'shop', logger: recordingLogger() });
    mcp.tool('closed', { input: closed, output: closed }, (args) => ({ ...args, secret: 1 }));
    mcp.tool('open', { input: open, output: open }, (args) => args);
    const client = await createTestClient(mcp);
    onTestFinished(() => client.close());

    expect(jsonOf(await client.callTool('closed', { n: '2' }))).toEqual({ n: 2 });
    expect(textOf(await client.callTool('closed', { n: 1 }))).toMatch(/^Invalid arguments for closed\. n: /);
    expect(textOf(await client.callTool('closed', { n: 2, m: 1 }))).toContain('m: is not a known field');
    expect(jsonOf(await client.callTool('open', { n: 2, m: 1 }))).toEqual({ n: 2, m: 1 });
    if (dated) expect(() => mcp.tool('dated', { input: dated }, () => {})).toThrow('"date" at "at"');
  });
});

test('the oldest versions are the first of the ranges that the package names', () => {
  const { dependencies, peerDependencies } = require('mcp-mount/package.json');
  const { devDependencies } = require('../package.json');
  for (const name of [...Object.keys(LIBRARIES), '@valibot/to-json-schema']) {
    const [, first] = /^\^([\d.]+)/.exec(peerDependencies[name] ?? dependencies[name]);
    expect(devDependencies[`${name}-oldest`]).toBe(`npm:${name}@${first}`);
  }
});

test("only the guard of zod's refinements uses more of a schema library than it documents", () => {
  const PRIVATE = /_zod\??\.(?!def\b)|\._def\b|_cached|['"]~run['"]|KeywordCxt|ajv\/dist\/(?!2020)/;
  const packages = new URL('../../packages/', import.meta.url);
  const sources = readdirSync(packages).flatMap((name) =>
    readdirSync(new URL(`${name}/src`, packages), { recursive: true, encoding: 'utf8' })
      .filter((file) => /(?<!\.test)\.ts$/.test(file))
      .map((file) => `${name}/src/${file}`),
  );
  const usesPrivate = (file) => PRIVATE.test(readFileSync(new URL(file, packages), 'utf8'));
  expect(sources.filter(usesPrivate)).toEqual(['core/src/schema/zod-guard.ts']);
});
