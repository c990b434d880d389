import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { defineRouteTool, openApiTools } from 'mcp-mount/routes';
import multer from 'multer';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { as, guarded } from '@mcp-mount/test-support/callers';
import { EXPRESS, EXPRESS_HOSTS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { programPath, tempFolder } from '@mcp-mount/test-support/programs';
import { attachRoute, formOf, post, sha256, startSite, statusOf } from './support/site.js';

const HEAD = '--b\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n';
const FORM = { 'content-type': 'multipart/form-data; boundary=b' };

async function start({ tool, schema, ...options } = {}) {
  let received;
  const site = await startSite((app) => (received = attachRoute(app, tool, schema)), options);
  return { ...site, received };
}

test('the route gets the file with its name and type, the arguments and the caller', async () => {
  const site = await start({
    tool: { input: z.object({ id: z.string(), note: z.string() }) },
    mount: { auth: { verify: guarded().auth.verify } },
  });
  const url = await site.link('attach', { id: '7', note: 'Signed' }, { headers: as({ subject: 'ada' }) });
  const bytes = randomBytes(300_000);
  const form = formOf(bytes, { name: 'Vertrag 契約.pdf', type: 'application/pdf' });
  form.append('note', 'Chosen by the sender');
  const result = await (await post(url, form)).json();
  const expected = {
    id: '7',
    name: 'Vertrag 契約.pdf',
    type: 'application/pdf',
    digest: sha256(bytes),
    fields: { note: 'Signed' },
    subject: 'ada',
  };
  expect(result).toEqual({
    content: [{ type: 'text', text: JSON.stringify(expected) }],
    structuredContent: expected,
  });
});

test.runIf(programPath('curl'))(
  'the curl command that the model is given works, and is told at once of a file that is too large',
  async () => {
    const site = await start({ maxUploadBytes: 1024 });
    const { content } = await site.call('attach', { id: '7' });
    const args = /curl (.*)/.exec(content[1].text)[1].split(' ');
    const cwd = tempFolder('upload');
    const curl = async () => (await promisify(execFile)('curl', ['--noproxy', '*', ...args], { cwd })).stdout;
    writeFileSync(join(cwd, 'path'), Buffer.alloc(32 << 20));
    expect(await curl()).toBe('The file is too large. The limit is 1 KiB. Choose a smaller one.\n');
    writeFileSync(join(cwd, 'path'), 'Hello');
    expect(JSON.parse(await curl()).structuredContent.digest).toBe(sha256('Hello'));
  },
);

test.each([FASTIFY, EXPRESS])('another method is told how to send the file, on $name', async (host) => {
  const site = await startSite(
    (app, mcp) => {
      app.post('/files', () => {});
      mcp.addTool(defineRouteTool('attach', { app, route: 'POST /files', upload: 'file' }));
    },
    { host },
  );
  const url = await site.link('attach');
  for (const method of ['PUT', 'PATCH', 'DELETE']) {
    const response = await fetch(url, { method, body: randomBytes(300_000) });
    expect([response.status, response.headers.get('allow')]).toEqual([405, 'GET, HEAD, POST']);
    expect(await response.text()).toBe(
      `This link does not take ${method}. POST the file as multipart/form-data, as curl -F does.\n`,
    );
  }
  expect(await statusOf(url)).toBe(200);
});

test("a body schema's other fields are arguments, and its file is none", async () => {
  const properties = { file: { type: 'string', format: 'binary' }, note: { type: 'string' } };
  const body = { type: 'object', properties, required: ['file', 'note'] };
  const site = await startSite((app) => {
    app.setValidatorCompiler(() => () => true);
    attachRoute(app, {}, { consumes: ['multipart/form-data'], body });
  });
  const { result } = await (await site.connect()).request('tools/list');
  expect(Object.keys(result.tools[0].inputSchema.properties)).toEqual(['id', 'note']);
  expect(result.tools[0].inputSchema.required).toEqual(['id', 'note']);
  const response = await post(await site.link('attach', { id: '7', note: 'Signed' }), formOf(''));
  expect((await response.json()).structuredContent).toMatchObject({
    fields: { note: 'Signed' },
    digest: sha256(''),
  });
});

test('output checks the answer to the upload, and is not asked of the link', async () => {
  const site = await start({ tool: { output: z.object({ name: z.string() }) } });
  const { result } = await (await site.connect()).request('tools/list');
  expect(result.tools[0].outputSchema).toBeUndefined();
  expect(await (await post(await site.link('attach', { id: '7' }), formOf('x'))).json()).toEqual({
    content: [{ type: 'text', text: '{"name":"notes.txt"}' }],
    structuredContent: { name: 'notes.txt' },
  });
});

test('a preview or a mistaken request does not spend the link, and of many uploads one counts', async () => {
  const site = await start();
  const url = await site.link('attach', { id: '7' });
  expect([await statusOf(url), await statusOf(url, { method: 'HEAD' })]).toEqual([200, 200]);
  const mistakes = [
    undefined,
    'Text',
    new URLSearchParams({ file: 'x' }),
    new FormData(),
    formOf('x', { field: 'other' }),
  ];
  for (const body of mistakes) expect(await (await post(url, body)).text()).toContain('in the field "file"');

  const responses = await Promise.all([1, 2, 3, 4].map(() => post(url, formOf('x'))));
  expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 410, 410, 410]);
  expect(site.received).toHaveLength(1);
  expect(await statusOf(url)).toBe(410);
});

test('a file at the limit passes, and the route never gets one whole that is a byte longer', async () => {
  const site = await start({ maxUploadBytes: 100_000 });
  const upload = async (body) => post(await site.link('attach', { id: '7' }), body);
  const refused = await upload(formOf(Buffer.alloc(100_001)));
  expect([refused.status, await refused.text()]).toEqual([413, expect.stringContaining('new link')]);
  expect(site.received).toEqual([]);
  expect((await upload(formOf(Buffer.alloc(100_000)))).status).toBe(200);
});

test('the route gets no file whole from a form that has two, or is cut short, or is too long without saying so', async () => {
  const site = await start({ maxUploadBytes: 100_000 });
  const send = async (text) => {
    const init = { method: 'POST', headers: FORM, body: new Blob([text]).stream(), duplex: 'half' };
    return statusOf(await site.link('attach', { id: '7' }), init);
  };
  expect(await send(`${HEAD}one\r\n${HEAD}two\r\n--b--\r\n`)).toBe(400);
  expect(await send(`${HEAD}one`)).toBe(400);
  expect(await send(`${HEAD}${'x'.repeat(8 << 20)}\r\n--b--\r\n`)).toBe(413);
  expect(site.received).toEqual([]);
});

test("a route's refusal is the tool's error result, also before it has read the file", async () => {
  const site = await startSite((app) => {
    const config = { mcp: { name: 'attach', upload: 'file' } };
    app.post('/files', { config }, (_request, reply) => reply.code(409).send('Locked'));
  });
  const response = await post(await site.link('attach'), formOf(Buffer.alloc(16 << 20)));
  expect(response.status).toBe(409);
  expect(await response.json()).toEqual({
    content: [{ type: 'text', text: '409 Conflict\nLocked' }],
    isError: true,
  });
});

test.each(['attach', 'remote'])('a hang-up ends the route of %s', async (tool) => {
  let failure;
  const site = await startSite((app) =>
    app.post('/files', { config: { mcp: { name: 'attach', upload: 'file' } } }, async (request) => {
      const file = await request.file();
      outgoing.destroy();
      await file.toBuffer().catch((error) => (failure = error));
    }),
  );
  await addRemote(site, '/files');
  const outgoing = request(await site.link(tool), { method: 'POST', headers: FORM }).on('error', () => {});
  outgoing.write(HEAD + 'x'.repeat(1000));
  await expect.poll(() => failure).toBeDefined();
  expect(site.logger.lines.filter(({ level }) => level === 'error')).toEqual([]);
});

/** Adds the tool `remote`, which reaches one of the site's routes over HTTP. */
async function addRemote(site, path) {
  const document = { openapi: '3.1.0', paths: { [path]: { post: { operationId: 'remote' } } } };
  const baseUrl = new URL(site.url).origin;
  const [tool] = await openApiTools({ document, baseUrl, include: () => ({ upload: 'file' }) });
  site.server.addTool(tool);
}

test('an API behind baseUrl gets the file, and no part of one that is too large', async () => {
  const site = await start({ maxUploadBytes: 1 << 20 });
  await addRemote(site, '/cards/{id}/files');
  const upload = async (bytes) => (await post(await site.link('remote', { id: '7' }), formOf(bytes))).status;
  const bytes = randomBytes(1 << 20);
  expect([await upload(Buffer.alloc((1 << 20) + 1)), await upload(bytes)]).toEqual([413, 200]);
  expect(site.received.map(({ digest }) => digest)).toEqual([sha256(bytes)]);
});

test.each(EXPRESS_HOSTS)('multer on $name gets the name in any script, and the fields', async (host) => {
  const site = await startSite(
    (app, mcp) => {
      app.post('/files', multer().single('files[]'), ({ file, body }, response) =>
        response.json({ name: file.originalname, text: String(file.buffer), ...body }),
      );
      const input = z.object({ note: z.string() });
      mcp.addTool(defineRouteTool('attach', { app, route: 'POST /files', upload: 'files[]', input }));
    },
    { host },
  );
  const { content } = await site.call('attach', { note: 'Signed' });
  expect(content[1].text).toContain("curl -F 'files[]=@path' http");
  const response = await post(content[0].uri, formOf('Hello', { field: 'files[]', name: 'Отчёт (1).txt' }));
  expect((await response.json()).structuredContent).toEqual({
    name: 'Отчёт (1).txt',
    text: 'Hello',
    note: 'Signed',
  });
});

test("the body's refinements run before a link is made, but not that of the file", async () => {
  const note = z.string().refine((text) => text !== 'Void', 'is not allowed');
  const body = z.object({ file: z.unknown().refine(Boolean), note });
  const site = await startSite((app, mcp) => {
    app.post('/files', () => {});
    mcp.addTool(defineRouteTool('attach', { app, route: 'POST /files', upload: 'file', body }));
  });
  expect(await site.call('attach', { note: 'Void' })).toMatchObject({
    content: [{ text: 'Invalid arguments for attach. note: is not allowed' }],
  });
  expect(await statusOf(await site.link('attach', { note: 'Signed' }))).toBe(200);
});

test.each([
  ['GET /files', { upload: 'file' }, 'takes a multipart body'],
  ['POST /files', { upload: true }, "as in upload: 'file'"],
  ['POST /files', { upload: 'file', input: z.object({ file: z.string() }) }, 'leave it out of input'],
])('upload is refused on %s with %j', (route, options, message) => {
  expect(() => defineRouteTool('attach', { app() {}, route, ...options })).toThrow(message);
});
