import { definePrompt, defineTool, McpServer } from 'mcp-mount';
import { mcpMiddleware } from 'mcp-mount/express';
import { expect, test } from 'vitest';
import { z } from 'zod';

const handler = () => '';
const server = () => new McpServer({ name: 'shop' });
const withField = (field) => ({ input: z.object({ field }) });

const MISTAKES = {
  tool: [
    ['search books', {}, /letters, digits/],
    ['', {}, /not empty/],
    ['search', undefined, /options object/],
    ['search', { inputSchema: {} }, /no option "inputSchema".* input,/],
    ['search', { description: 7 }, /description must be a string/],
    ['search', { enabled: 'false' }, /enabled must be true or false/],
    ['search', { icons: 'icon.png' }, /icons must be an array/],
    ['search', { icons: [{ src: 'a.png', sizes: '48x48' }] }, /icons must be an array/],
    ['search', { annotations: { readOnlyHint: 'yes' } }, /annotations must be/],
    ['search', { _meta: [] }, /_meta must be an object/],
    ['search', { _meta: { n: 1n } }, /only JSON/],
    ['search', { scopes: 'admin' }, /scopes/],
    ['search', { deps: { stock: 7 } }, /deps\.stock must be a function/],
    ['search', { input: { query: z.string() } }, /z\.object\(\{ query/],
    ['search', { input: z.string() }, /must describe an object/],
    ['search', { input: { type: 'object', required: 'query' } }, /not valid JSON Schema/],
    ['search', withField(z.date()), /"date" at "field".*z\.iso\.datetime/],
    ['search', withField(z.array(z.bigint())), /"bigint" at "field.*z\.int/],
    ['search', withField(z.number().meta({ 'x-mcp-header': 'N' })), /x-mcp-header "N" at "field"/],
    ['search', { output: z.object({ at: z.date() }) }, /output schema has the type "date" at "at"/],
  ],
  resource: [
    ['genres', {}, /scheme/],
    ['books://{id', {}, /template/],
    ['books://{a}{b}', {}, /template/],
    ['books://{id}', { complete: { isbn: handler } }, /"isbn".* It takes: id/],
    ['books://{id}', { unchecked: ['isbn'] }, /unchecked .* id/],
    ['books://all', { list: handler }, /only a template/],
    ['books://all', { name: 7 }, /name must be a string/],
    ['books://all', { mimeType: null }, /mimeType must be a string/],
    ['books://all', { annotations: { priority: 5 } }, /priority is from 0 to 1/],
    ['books://all', { cache: 60_000 }, /cache must be an object/],
    ['books://all', { cache: { ttl: 5 } }, /cache must be an object such as \{ ttlMs/],
    ['books://all', { cache: { ttlMs: -1 } }, /ttlMs is -1/],
  ],
  prompt: [
    ['review', { ...withField(z.string()), complete: { other: handler } }, /"other".* It takes: field/],
    ['review', withField(z.date()), /"date" at "field"/],
    ['review', { arguments: [] }, /no option "arguments"/],
  ],
};

const CASES = Object.entries(MISTAKES).flatMap(([kind, mistakes]) =>
  mistakes.map(([name, options, advice]) => ({ kind, name, options, advice })),
);

test.each(CASES)('$kind $name throws $advice at once, naming itself', ({ kind, name, options, advice }) => {
  const register = () => server()[kind](name, options, handler);
  expect(register).toThrow(advice);
  expect(register).toThrow(JSON.stringify(name));
});

test.each([
  ['tool', 'search'],
  ['resource', 'books://{id}'],
  ['prompt', 'review'],
])('a %s needs a handler, and a name that is free', (kind, name) => {
  const mcp = server();
  expect(() => mcp[kind](name, handler)).toThrow(`"${name}": give an options object and then a handler`);
  mcp[kind](name, {}, handler);
  expect(() => mcp[kind](name, {}, handler)).toThrow(`"${name}" is already registered`);
});

test('a definition is checked when it is made, and fits only its own kind', () => {
  expect(() => defineTool('search', withField(z.date()), handler)).toThrow('Tool "search"');
  expect(() => server().addTool(definePrompt('review', {}, handler))).toThrow('defineTool');
});

test('only a registered tool can be switched', async () => {
  await expect(server().enableTool('missing')).rejects.toThrow('no tool "missing"');
});

test.each([
  [{ name: undefined }, /needs a name/],
  [{ secret: 'a'.repeat(32) }, /no option "secret".* secrets,/],
  [{ secrets: ['a'.repeat(32), 'a'.repeat(31)] }, /strings of 32 bytes or more/],
  [{ version: 1 }, /version must be a string, but is 1/],
  [{ instructions: ['Search first.'] }, /instructions must be a string/],
  [{ exposeErrors: 'false' }, /exposeErrors must be true or false/],
  [{ lifespan: {} }, /lifespan must be a function/],
  [{ logger: true }, /logger must be a logger/],
  [{ unknownTool: 'throw' }, /'result' or 'error'/],
  [{ pageSize: 0 }, /pageSize is 0/],
  [{ cache: { scope: 'shared' } }, /'private' or 'public'/],
])('a server with %j throws', (options, advice) => {
  expect(() => new McpServer({ name: 'shop', ...options })).toThrow(advice);
});

test.each([undefined, 'shop'])('a server made with %j is shown its options', (options) => {
  expect(() => new McpServer(options)).toThrow("new McpServer({ name: 'Bookshop' })");
});

test('use takes a function, and a mount takes a server', () => {
  expect(() => server().use({})).toThrow('use takes a function');
  expect(() => mcpMiddleware(server())).toThrow('not an McpServer');
});
