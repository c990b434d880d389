import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Project } from '@mcp-mount/test-support/cli-project';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { check, checkIn, CLEAN, COMPLETE, createShop, matching } from './support.js';

async function urlOf(tools, mount) {
  return (await FASTIFY.start({ server: createShop({ pageSize: 50 }, tools), ...mount })).url;
}

describe('the catalog draws a warning for', () => {
  test('a tool without a description, a title or a hint, and a name that providers refuse', async () => {
    const url = await urlOf({
      mute: { ...COMPLETE, description: ' ' },
      plain: { ...COMPLETE, title: undefined },
      old: { ...COMPLETE, title: undefined, annotations: { title: 'Old', readOnlyHint: true } },
      'books.find': { ...COMPLETE, input: z.object({ 'sort[by]': z.string() }) },
    });
    const warnings = matching(
      /"mute" has no description/,
      /"plain" has no title/,
      /"old" has no destructiveHint, openWorldHint/,
      /"books.find".*refuse its name and its field "sort\[by\]"/,
    );
    expect(await checkIn(new Project(), url, [])).toEqual({ code: 0, errors: [], warnings });
  });

  test.each([
    ['too many tools, over all pages', 128, 1000],
    ['too long a list', 3, 100_000],
  ])('%s, and names the largest', async (_name, count, length) => {
    const tools = Object.fromEntries(
      Array.from({ length: count }, (_, index) => [`tool_${index}`, COMPLETE]),
    );
    const url = await urlOf({ ...tools, huge: { ...COMPLETE, description: 'x'.repeat(length) } });
    const warnings = matching(`too large: ${count + 1} tools.*The largest are "huge".*toolSearch`);
    expect(await check(url)).toEqual({ errors: [], warnings });
  });
});

describe('the lock file', () => {
  const SAMPLE = readFileSync(new URL('lock-v1.json', import.meta.url), 'utf8');
  const LOCK = ['--lock', 'mcp.lock.json'];
  const input = z.object({
    status: z.enum(['open', 'done']),
    limit: z.number().optional(),
    tag: z.string().optional(),
  });
  const output = z.object({ cards: z.array(z.object({ id: z.number(), name: z.string() })) });
  const TOOLS = { list_cards: { ...COMPLETE, input, output }, archive: COMPLETE };
  const against = (text, url) =>
    check(url, ['--lock', new Project({ 'mcp.lock.json': text }).prepare('mcp.lock.json')]);

  test('is an error while it is missing, and --update writes it', async () => {
    const [project, url] = [new Project(), await urlOf(TOOLS)];
    expect(await checkIn(project, url, LOCK)).toEqual({
      code: 1,
      errors: matching(/mcp.lock.json is missing.*--update/),
      warnings: [],
    });
    expect(await checkIn(project, url, [...LOCK, '--update'])).toEqual({ code: 0, ...CLEAN });
    const written = JSON.parse(readFileSync(project.prepare('mcp.lock.json'), 'utf8'));
    expect(written).toMatchObject({ version: 1, tools: [{ name: 'archive' }, { name: 'list_cards' }] });
    expect(await checkIn(project, url, LOCK)).toEqual({ code: 0, ...CLEAN });
  });

  test('takes additions', async () => {
    const list_cards = {
      ...COMPLETE,
      description: 'Other words.',
      input: input.extend({ status: z.enum(['open', 'done', 'late']), page: z.number().default(1) }),
      output: output.extend({ total: z.number() }),
    };
    expect(await against(SAMPLE, await urlOf({ ...TOOLS, list_cards, restore: COMPLETE }))).toEqual(CLEAN);
  });

  test.each([
    ['as written', SAMPLE],
    ['with a BOM and CRLF', `\uFEFF${SAMPLE.replaceAll('\n', '\r\n')}`],
  ])('finds each break, %s', async (_name, text) => {
    const list_cards = {
      ...COMPLETE,
      input: z.object({ status: z.enum(['open']), limit: z.string().optional(), board: z.string() }),
      output: z.object({ cards: z.array(z.object({ id: z.number() })) }),
    };
    const breaks = [
      '"archive": it was removed, or is hidden from this caller',
      '"list_cards": the argument "board" is now required',
      '"list_cards": the argument "status" lost the enum value "done"',
      '"list_cards": the argument "limit" changed its type from number to string',
      '"list_cards": the argument "tag" was removed',
      '"list_cards": the output field "cards[].name" was removed',
    ];
    const { errors } = await against(text, await urlOf({ list_cards }));
    expect(errors).toEqual(breaks.map((each) => `Tool ${each}. Undo that, or accept it with --update.`));
  });

  test.each([
    [`<<<<<<< HEAD\n${SAMPLE}`, /is not a lock file/],
    ['{ "version": 1, "tools": [{}] }', /is not a lock file/],
    ['{ "version": 2 }', /has version 2.*Upgrade/],
  ])('is an error if it cannot be read: %#', async (text, pattern) => {
    expect((await against(text, await urlOf(TOOLS))).errors).toEqual(matching(pattern));
  });

  test('is neither compared nor written without the token that lists the tools', async () => {
    const [project, url] = [new Project(), await urlOf(TOOLS, { auth: { verify: () => null } })];
    expect(await against(SAMPLE, url)).toEqual({
      errors: matching(/^Did not compare .*--token/),
      warnings: matching(/--token/),
    });
    expect((await checkIn(project, url, [...LOCK, '--update'])).errors).toEqual(matching(/^Did not write/));
    expect(existsSync(project.prepare('mcp.lock.json'))).toBe(false);
  });
});
