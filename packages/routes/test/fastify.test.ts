import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import formBody from '@fastify/formbody';
import swagger from '@fastify/swagger';
import { Type as Sinclair } from '@sinclair/typebox';
import Fastify from 'fastify';
import { validatorCompiler } from 'fastify-type-provider-zod';
import { openApiTools, routeTools } from 'mcp-mount/routes';
import Type from 'typebox';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { clientOf, clientOfTools, newServer, textOf } from './support.js';

const seen = ({ params, query, body }) => ({ params, query, body });
const object = (properties, required) => ({ type: 'object', properties, ...(required && { required }) });
const as = (name, schema, more) => ({ schema, config: { mcp: { name, ...more } } });
const STRING = { type: 'string' };

async function serve(declare, { fastify, ...options } = {}) {
  const server = newServer();
  const app = Fastify(fastify);
  whenFinished(() => app.close());
  await app.register(routeTools, { server, ...options });
  await declare(app, server);
  await app.ready();
  return Object.assign(await clientOf(server), { app, server });
}

describe('opting in', () => {
  test('only a route with config.mcp is a tool, once, with its texts and the hints of its method', async () => {
    const client = await serve((app) => {
      app.get(
        '/projects/:id',
        as('get_project', { summary: 'Get a project', description: 'By its id.' }),
        seen,
      );
      app.delete('/projects/:id', { config: { mcp: true } }, seen);
      app.post('/projects', { schema: { operationId: 'projects/create' }, config: { mcp: {} } }, seen);
      app.head('/ping', { config: { mcp: true } }, seen);
      app.get('/secret', seen);
      app.get('/off', { config: { mcp: false } }, seen);
    });
    const tools = await client.listed();
    expect(Object.keys(tools)).toEqual(['get_project', 'delete_projects_id', 'projects_create', 'head_ping']);
    expect(tools.get_project).toEqual({
      name: 'get_project',
      title: 'Get a project',
      description: 'Get a project\n\nBy its id.',
      inputSchema: object({ id: STRING }, ['id']),
      annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
    });
    expect(tools.delete_projects_id.annotations).toMatchObject({
      readOnlyHint: false,
      destructiveHint: true,
    });
    expect(tools.projects_create.annotations).toEqual({
      readOnlyHint: false,
      destructiveHint: true,
      idempotentHint: false,
      openWorldHint: false,
    });
  });

  test('a title comes from a short summary or the name, and hints follow those that are given', async () => {
    const client = await serve((app) => {
      app.post(
        '/a',
        as('findCards_v2', {}, { annotations: { readOnlyHint: true, openWorldHint: undefined } }),
        seen,
      );
      app.get(
        '/b',
        as(
          'send-mail',
          { summary: 'Long. '.repeat(20) },
          { annotations: { readOnlyHint: false, openWorldHint: true } },
        ),
        seen,
      );
      app.post(
        '/c',
        as('add', { summary: 'Add a card.' }, { annotations: { destructiveHint: false } }),
        seen,
      );
    });
    const rows = Object.values(await client.listed()).map(({ title, annotations: hints }) => [
      title,
      hints.readOnlyHint,
      hints.destructiveHint,
      hints.openWorldHint,
    ]);
    expect(rows).toEqual([
      ['Find cards v2', true, false, false],
      ['Send mail', false, true, true],
      ['Add a card', false, false, false],
    ]);
  });

  test("config.mcp takes a tool's options", async () => {
    const client = await serve((app) => {
      app.get('/a', as('hidden', {}, { visible: () => false }), seen);
      app.get(
        '/b',
        as('scoped', {}, { scopes: ['admin'], title: 'B', annotations: { openWorldHint: false } }),
        seen,
      );
    });
    const tools = await client.listed();
    expect(Object.keys(tools)).toEqual(['scoped']);
    expect(tools.scoped).toMatchObject({
      title: 'B',
      annotations: { readOnlyHint: true, openWorldHint: false },
    });
    await expect(client.callTool('scoped')).rejects.toThrow('admin');
  });

  test('a misspelt option and a name that is taken stop the start', async () => {
    await expect(serve((app) => app.get('/a', as('a', {}, { scope: ['x'] }), seen))).rejects.toThrow(
      'no option "scope"',
    );
    await expect(serve((app) => app.get('/a', as('a'), seen).get('/b', as('a'), seen))).rejects.toThrow(
      'GET /b: there is a tool "a"',
    );
    await expect(
      serve((app, server) => {
        server.tool('a', {}, () => 'own');
        app.get('/a', as('a'), seen);
      }),
    ).rejects.toThrow('there is a tool "a"');
  });

  test('one server can be given to one app after another, and works before the app is ready', async () => {
    const server = newServer();
    for (const number of [1, 2]) {
      const app = Fastify();
      await app.register(routeTools, { server });
      app.get('/n', as('n'), () => ({ number }));
      expect((await (await clientOf(server)).callTool('n')).structuredContent).toEqual({ number });
      await app.close();
    }
  });

  test('prefixes and versions lead to the route', async () => {
    const client = await serve(async (app) => {
      await app.register(async (scope) => scope.get('/', as('list'), ({ url }) => ({ url })), {
        prefix: '/v1/projects',
      });
      app.get('/v/:id', { ...as('second'), constraints: { version: '2.0.0' } }, () => 'second');
      app.get('/v/:id', () => 'first');
    });
    expect((await client.callTool('list')).structuredContent).toEqual({ url: '/v1/projects' });
    expect(textOf(await client.callTool('second', { id: '1' }))).toBe('second');
  });

  test('a route that is declared before the plugin has loaded is a tool too', async () => {
    const server = newServer();
    const app = Fastify();
    app.get('/before', as('before'), () => 'ok');
    void app.register(routeTools, { server });
    app.get('/unawaited', as('unawaited'), () => 'ok');
    await app.ready();
    expect(Object.keys(await (await clientOf(server)).listed())).toEqual(['before', 'unawaited']);
    expect(server.logger.lines).toEqual([]);
  });

  test('each scope can have its own server', async () => {
    const servers = [newServer(), newServer()];
    const app = Fastify();
    for (const [index, server] of servers.entries()) {
      await app.register(async (scope) => {
        await scope.register(routeTools, { server });
        scope.get(`/${index}`, as(`tool${index}`), seen);
      });
    }
    await app.ready();
    const names = await Promise.all(
      servers.map(async (server) => Object.keys(await (await clientOf(server)).listed())),
    );
    expect(names).toEqual([['tool0'], ['tool1']]);
  });

  test('a route outside the scope of the plugin stops the start', async () => {
    const app = Fastify().get('/outside', as('outside'), seen);
    await app.register(async (scope) => scope.register(routeTools, { server: newServer() }));
    await expect(app.ready()).rejects.toThrow('GET /outside has config.mcp, but is outside');
  });

  test('imported after the app was made, it is silent about earlier routes, unless it finds no tool', async () => {
    const program = `
      import Fastify from 'fastify';
      import { McpServer } from 'mcp-mount';
      const apps = [Fastify().get('/health', () => 'ok'), Fastify().get('/early', { config: { mcp: true } }, () => 'ok')];
      const { routeTools } = await import('mcp-mount/routes');
      for (const app of apps) await app.register(routeTools, { server: new McpServer({ name: 'late' }) });
      await apps[0].get('/later', { config: { mcp: true } }, () => 'ok').ready();
      await apps[1].ready().catch(({ message }) => console.log(message));`;
    const output = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: import.meta.dirname,
    });
    expect(output).toEqual({ stderr: '', stdout: expect.stringContaining('before the app is made') });
  });

  test('imported after the app was made, it names an earlier route that opted in at its first request', async () => {
    const program = `
      import Fastify from 'fastify';
      import { McpServer } from 'mcp-mount';
      const opted = { config: { mcp: true } };
      const app = Fastify().get('/health', () => 'ok').get('/early', opted, () => 'ok');
      const { routeTools } = await import('mcp-mount/routes');
      await app.register(routeTools, { server: new McpServer({ name: 'late' }) });
      app.get('/later', opted, () => 'ok');
      for (const url of ['/health', '/early', '/early', '/later', '/missing']) await app.inject(url);`;
    const { stderr } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: import.meta.dirname,
    });
    expect(JSON.parse(stderr)).toMatchObject({
      level: 'error',
      msg: expect.stringMatching(/^\/early has config.mcp/),
    });
  });

  const MULTIPART = ['multipart/form-data'];
  const UNUSABLE: [schema: object, reason: string][] = [
    [{ body: { content: { 'application/xml': { schema: object({ a: STRING }) } } } }, 'application/xml'],
    [{ consumes: MULTIPART }, 'no argument is a file'],
    [{ consumes: MULTIPART, body: object({ title: STRING }) }, 'no argument is a file'],
    [{ headers: object({ 'x-api-key': STRING }, ['x-api-key']) }, 'requires the header "x-api-key"'],
  ];

  test.each(UNUSABLE)('a route with %j stops the start if it opted in', async (schema, reason) => {
    await expect(serve((app) => app.post('/a', as('a', schema), seen))).rejects.toThrow(
      new RegExp(`POST /a has config.mcp, but cannot be a tool: .*${reason}`),
    );
    expect((await serve((app) => app.post('/a', { schema }, seen))).lines).toEqual([]);
  });

  test('a file argument, or the headers option, makes such a route a tool', async () => {
    const client = await serve((app) => {
      const file = { type: 'string', format: 'binary' };
      app.post('/a', as('a', { consumes: MULTIPART, body: object({ file }) }), seen);
      app.post('/b', as('b', UNUSABLE[3][0], { headers: () => ({ 'x-api-key': 'k' }) }), () => 'ok');
    });
    expect(Object.keys(await client.listed())).toEqual(['a', 'b']);
    expect(textOf(await client.callTool('b'))).toBe('ok');
  });
});

describe('schemas', () => {
  test('path, query and body form one input, in which namesakes get a prefix', async () => {
    const schema = {
      params: object({ id: { type: 'integer' } }),
      querystring: object({ id: STRING, tags: { type: 'array', items: STRING } }),
      body: object({ id: STRING, title: STRING, path_id: STRING }, ['title']),
    };
    const client = await serve((app) => app.put('/p/:id', as('put', schema), seen));
    const { inputSchema } = (await client.listed()).put;
    expect(Object.keys(inputSchema.properties)).toEqual([
      'path_path_id',
      'query_id',
      'tags',
      'body_id',
      'title',
      'path_id',
    ]);
    expect(inputSchema.required).toEqual(['path_path_id', 'title']);
    const args = {
      path_path_id: 7,
      query_id: 'q',
      tags: ['a b', '&'],
      body_id: 'b',
      title: 'T',
      path_id: 'p',
    };
    expect((await client.callTool('put', args)).structuredContent).toEqual({
      params: { id: 7 },
      query: { id: 'q', tags: ['a b', '&'] },
      body: { id: 'b', title: 'T', path_id: 'p' },
    });
    expect(textOf(await client.callTool('put', { ...args, id: 'x' }))).toContain('id: is not a known field');
  });

  test('a body that is no object is the field body, and a free-form one takes any field', async () => {
    const client = await serve((app) => {
      app.post('/list', as('list', { body: { type: 'array', items: STRING } }), seen);
      app.post('/map/:id', as('map', { body: { type: 'object', additionalProperties: STRING } }), seen);
    });
    expect((await client.callTool('list', { body: ['a'] })).structuredContent.body).toEqual(['a']);
    expect((await client.callTool('map', { id: '1', color: 'red' })).structuredContent.body).toEqual({
      color: 'red',
    });
  });

  test('shared schemas resolve in every form of $ref, even when added after the route', async () => {
    const client = await serve((app) => {
      const body = {
        ...object({
          owner: { $ref: 'user#' },
          name: { $ref: 'user#/properties/name' },
          city: { $ref: 'https://app.example/common.json#/definitions/city' },
          zip: { $ref: 'https://app.example/common.json#zip' },
          local: { $ref: '#/definitions/local' },
        }),
        definitions: { local: { type: 'boolean' } },
      };
      app.post('/x', as('x', { body }), seen);
      app.addSchema({ $id: 'user', ...object({ name: { type: 'string', minLength: 1 } }) });
      app.addSchema({
        $id: 'https://app.example/common.json',
        definitions: {
          city: { $ref: '#/definitions/word' },
          word: STRING,
          zip: { $id: '#zip', type: 'integer' },
        },
      });
    });
    const name = { type: 'string', minLength: 1 };
    expect((await client.listed()).x.inputSchema).toEqual(
      object({
        owner: object({ name }),
        name,
        city: STRING,
        zip: { type: 'integer' },
        local: { type: 'boolean' },
      }),
    );
  });

  const ZOD_NODE = z.object({
    name: z.string(),
    get children() {
      return z.array(ZOD_NODE).optional();
    },
  });
  test.each([
    [
      'JSON Schema',
      {
        $id: 'Node',
        ...object({ name: STRING, children: { type: 'array', items: { $ref: 'Node#' } } }, ['name']),
      },
    ],
    [
      '@sinclair/typebox',
      Sinclair.Recursive((Self) =>
        Sinclair.Object({ name: Sinclair.String(), children: Sinclair.Optional(Sinclair.Array(Self)) }),
      ),
    ],
    [
      'typebox',
      Type.Cyclic(
        { Node: Type.Object({ name: Type.String(), children: Type.Optional(Type.Array(Type.Ref('Node'))) }) },
        'Node',
      ),
    ],
    ['zod', ZOD_NODE],
  ])('a recursive body in %s', async (kind, body) => {
    const client = await serve((app) => {
      if (kind === 'zod') app.setValidatorCompiler(validatorCompiler);
      if (body.$id) app.addSchema(body);
      app.post('/tree', as('tree', { body: body.$id ? { $ref: body.$id } : body }), seen);
    });
    const tree = { name: 'a', children: [{ name: 'b', children: [{ name: 'c' }] }] };
    expect((await client.callTool('tree', tree)).structuredContent.body).toEqual(tree);
    const refused = await client.callTool('tree', { name: 'a', children: [{ name: 'b', children: [{}] }] });
    expect(textOf(refused)).toMatch(/Invalid arguments.*children\[0\]\.children\[0\]\.name/);
  });

  test("zod's defaults, coercions, transforms and refinements are left to the route", async () => {
    let raw;
    const client = await serve((app) => {
      app.setValidatorCompiler(validatorCompiler);
      app.addHook(
        'preValidation',
        async (request) => void (raw = structuredClone({ url: request.url, body: request.body })),
      );
      const schema = {
        params: z.object({ id: z.coerce.number().int() }),
        querystring: z.object({ since: z.coerce.date().optional(), limit: z.coerce.number().default(20) }),
        body: z.object({
          tags: z.string().transform((text) => text.split(',')),
          code: z
            .string()
            .regex(/^[a-z]+$/i)
            .refine((code) => code !== 'BAD', 'That code is used up'),
          archived: z.boolean().default(true),
        }),
      };
      app.patch('/p/:id', as('patch', schema), seen);
    });
    const result = await client.callTool('patch', { id: 3, since: '2026-01-02', tags: 'a,b', code: 'OK' });
    expect(raw).toEqual({ url: '/p/3?since=2026-01-02', body: { tags: 'a,b', code: 'OK' } });
    expect(result.structuredContent.body).toEqual({ tags: ['a', 'b'], code: 'OK', archived: true });
    expect(textOf(await client.callTool('patch', { id: 3, tags: '', code: 'BAD' }))).toMatch(
      /^400 Bad Request\n.*used up/,
    );
  });

  test("a validator's schema that has no JSON Schema is refused, unless the tool has an input", async () => {
    const serveWith = (more) =>
      serve((app) => {
        app.setValidatorCompiler(({ schema }) => schema.validate);
        app.post('/a', as('a', { body: { validate: (value) => ({ value }) } }, more), seen);
      });
    await expect(serveWith({})).rejects.toThrow(/POST \/a .*an input of its own/);
    const client = await serveWith({ input: object({ n: STRING }) });
    expect((await client.callTool('a', { n: '1' })).structuredContent.body).toEqual({ n: '1' });
  });

  test('a route that takes only a form gets one', async () => {
    const client = await serve(async (app) => {
      await app.register(formBody);
      const schema = { consumes: ['application/x-www-form-urlencoded'], body: object({ text: STRING }) };
      app.post('/form', as('form', schema), ({ headers, body }) => ({ type: headers['content-type'], body }));
    });
    expect((await client.callTool('form', { text: 'a+b&c' })).structuredContent).toEqual({
      type: 'application/x-www-form-urlencoded',
      body: { text: 'a+b&c' },
    });
  });
});

test("the document of @fastify/swagger gives tools for the app's own routes", async () => {
  const app = Fastify();
  await app.register(swagger, { openapi: {} });
  app.addSchema({ $id: 'note', ...object({ text: STRING }, ['text']) });
  app.post('/p/:id/notes', { schema: { operationId: 'addNote', body: { $ref: 'note#' } } }, seen);
  await app.ready();
  const client = await clientOfTools(
    await openApiTools({ document: app.swagger(), app, include: () => true }),
  );
  expect((await client.callTool('addNote', { id: 'é', text: 'Hi' })).structuredContent).toEqual({
    params: { id: 'é' },
    query: {},
    body: { text: 'Hi' },
  });
});
