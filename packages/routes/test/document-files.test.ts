import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import {
  clientOfDocument,
  documentOf,
  echo,
  jsonBody,
  listen,
  object,
  ref,
  STRING,
  textOf,
} from './support.js';

/** Makes a folder of these files. An object is written as JSON. */
async function folderOf(files) {
  const folder = await mkdtemp(join(tmpdir(), 'mcp-mount-'));
  whenFinished(() => rm(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    await writeFile(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

describe('a document as it is saved', () => {
  const YAML = `# Notes
openapi: 3.1
x-shared: &text { type: string }
paths:
  /café:
    get:
      operationId: list
      summary: |
        Lists
        notes
      parameters:
        - { name: since, in: query, schema: { <<: *text, enum: [2026-01-02, no] } }
`;
  const parameters = [{ name: 'since', in: 'query', schema: { type: 'string', enum: ['2026-01-02', 'no'] } }];
  const JSON_TEXT = JSON.stringify(
    documentOf({ '/café': { get: { operationId: 'list', summary: 'Lists\nnotes', parameters } } }),
    null,
    '\t',
  );

  test.each([
    ['api.yaml', YAML],
    ['API.YML', `\ufeff---\r\n${YAML.replaceAll('\n', '\r\n')}`],
    ['mac.yaml', YAML.replaceAll('\n', '\r')],
    ['api.json', JSON_TEXT],
    ['api', `\ufeff${JSON_TEXT.replaceAll('\n', '\r\n')}`],
  ])('%s', async (name, content) => {
    const file = join(await folderOf({ [name]: content }), name);
    const client = await clientOfDocument(name === 'api' ? pathToFileURL(file) : file);
    expect((await client.listed()).list).toMatchObject({
      description: 'Lists\nnotes',
      inputSchema: object({ since: parameters[0].schema }),
    });
    expect((await client.callTool('list', { since: 'no' })).structuredContent.url).toBe(
      '/caf%C3%A9?since=no',
    );
  });

  test.each([
    ['broken YAML', 'openapi: 3.1.0\npaths:\n  a: [\n', /api\.yaml is neither JSON nor YAML.*line 4/s],
    ['Latin-1', Buffer.from(YAML, 'latin1'), /api\.yaml.*UTF-8/],
    ['UTF-16', Buffer.from(`\ufeff${YAML}`, 'utf16le'), /api\.yaml.*UTF-8/],
  ])('%s is refused with the cause', async (_name, content, message) => {
    await expect(clientOfDocument(join(await folderOf({ 'api.yaml': content }), 'api.yaml'))).rejects.toThrow(
      message,
    );
  });
});

describe('a document that is split into files', () => {
  const DELETE = {
    operationId: 'remove',
    parameters: [{ name: 'tag', in: 'query', required: true, schema: STRING }],
  };

  test('each $ref is relative to its own file', async () => {
    const folder = await folderOf({
      'api.json': documentOf({ $ref: 'paths/all.json' }, { components: { schemas: { Name: STRING } } }),
      'paths/all.json': {
        '/servers': {
          delete: { $ref: 'servers/remove it.yml' },
          post: { $ref: './servers/create.json#/it' },
        },
      },
      'paths/servers/remove it.yml':
        '\ufeffoperationId: remove\r\nparameters:\r\n  $ref: ../../common/query.json\r\n',
      'common/query.json': [
        {
          name: 'tag',
          in: 'query',
          required: true,
          schema: { $ref: '../api.json#/components/schemas/Name' },
        },
      ],
      'paths/servers/create.json': {
        it: { operationId: 'create', requestBody: jsonBody({ $ref: '#/Server' }) },
        Server: object({ disk: { $ref: '../../common/a%20disk.json' } }),
      },
      'common/a disk.json': {
        ...object({ size: { $ref: '#/$defs/size' }, next: { $ref: 'a disk.json' } }),
        $defs: { size: { type: 'integer' } },
      },
    });
    const client = await clientOfDocument(join(folder, 'api.json'));
    expect((await client.listed()).remove.inputSchema).toEqual(object({ tag: STRING }, ['tag']));
    expect((await client.callTool('remove', { tag: 'old' })).structuredContent.url).toBe('/servers?tag=old');
    expect(textOf(await client.callTool('create', { disk: { next: { size: 'big' } } }))).toContain(
      'disk.next.size',
    );
  });

  test('a subtype in a file of its own is found through the components', async () => {
    const paths = { '/': { post: { operationId: 'post', requestBody: jsonBody(ref('Pet')) } } };
    const schemas = { Pet: { $ref: 'pet.json' }, Cat: { $ref: 'cat.json' }, Lost: { $ref: 'lost.json' } };
    const folder = await folderOf({
      'api.json': documentOf(paths, { components: { schemas } }),
      'pet.json': { ...object({ kind: STRING }), discriminator: { propertyName: 'kind' } },
      'cat.json': { allOf: [{ $ref: 'pet.json' }, object({ purrs: STRING })] },
    });
    const { post } = await (await clientOfDocument(join(folder, 'api.json'))).listed();
    expect(Object.keys(post.inputSchema.properties)).toEqual(['kind', 'purrs']);
  });

  test('links are followed within the folder, and so is one to the folder', async () => {
    const folder = await folderOf({
      'v1/api.json': documentOf({ '/servers': { delete: { $ref: 'link.json' } } }),
      'v1/..data/remove.json': DELETE,
    });
    await symlink('..data/remove.json', join(folder, 'v1/link.json'));
    await symlink('v1', join(folder, 'current'));
    expect(Object.keys(await (await clientOfDocument(join(folder, 'current/api.json'))).listed())).toEqual([
      'remove',
    ]);
  });

  test('an operation that is anywhere else is skipped with the reason, and no other tool reaches it', async () => {
    let requests = 0;
    const url = await listen((_req, res) => res.end(String(++requests)));
    const folder = await folderOf({
      'api-old/remove.json': DELETE,
      'api/remove.json': DELETE,
      'api/empty.yaml': '',
      'api/broken.yaml': 'a: [',
      'api/loop.json': { $ref: 'loop.json' },
      'api/sub/remove.json': DELETE,
    });
    await symlink('../api-old/remove.json', join(folder, 'api/link.json'));
    await symlink('../api-old', join(folder, 'api/linked'));
    const reasons = [
      ['../api-old/remove.json', "out of the document's folder"],
      ['%2e%2e/api-old/remove.json', "out of the document's folder"],
      [join(folder, 'api-old/remove.json'), "out of the document's folder"],
      ['link.json', "out of the document's folder"],
      ['linked/remove.json', "out of the document's folder"],
      [`${url}/remove.json`, 'Nothing is fetched'],
      [`${url.slice('http:'.length)}/remove.json`, 'Nothing is fetched'],
      [pathToFileURL(join(folder, 'api/remove.json')).href, 'Nothing is fetched'],
      ['missing.json', 'no such file'],
      ['sub', 'is not a file'],
      ['empty.yaml', 'holds no object'],
      ['broken.yaml', 'neither JSON nor YAML'],
      ['loop.json', 'refers to itself'],
      ['remove.json#/none', 'points to nothing'],
      ['remove.json#/operationId', 'points to no object'],
    ];
    const paths = Object.fromEntries(reasons.map(([$ref], index) => [`/${index}`, { delete: { $ref } }]));
    const file = join(folder, 'api/api.json');
    await writeFile(file, JSON.stringify(documentOf({ ...paths, '/{id}': { delete: {} } })));
    const client = await clientOfDocument(file, { baseUrl: await listen(echo) });
    expect(client.warnings).toEqual(reasons.map(([, reason]) => expect.stringContaining(reason)));
    expect(Object.keys(await client.listed())).toEqual(['delete_id']);
    expect((await client.callTool('delete_id', { id: '0' })).isError).toBe(true);
    expect(requests).toBe(0);
  });

  test('a document that is given as an object has no folder', async () => {
    const client = await clientOfDocument(documentOf({ '/servers': { delete: { $ref: 'package.json' } } }));
    expect(client.warnings).toEqual([expect.stringMatching(/^DELETE \/servers .*the path of its file/)]);
    expect(await client.listed()).toEqual({});
  });
});
