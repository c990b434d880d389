import multipart from '@fastify/multipart';
import { create as contentDisposition } from 'content-disposition';
import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import { addAttachment, listAttachments, MAX_ATTACHMENT_BYTES, readAttachment } from './attachments.js';
import { listCards } from './cards.js';
import { toCsv } from './csv.js';
import { listFields } from './fields.js';
import { NO_CARD, params } from './params.js';

/** The part of the API that gives and takes files. Its tools give links, so no file passes through the model. */
export const filesApi: FastifyPluginAsyncZod = async (app) => {
  await app.register(multipart, { limits: { fileSize: MAX_ATTACHMENT_BYTES } });

  app.get(
    '/cards.csv',
    {
      schema: { summary: 'Export all cards as a CSV file, for a spreadsheet.' },
      config: { mcp: { name: 'export_cards', scopes: ['cards:read'], download: true } },
    },
    async ({ tenant }, reply) => {
      const names = (await listFields(tenant)).map(({ name }) => name);
      const rows = (await listCards(tenant)).map(({ id, title, status, fields }) => [
        String(id),
        title,
        status,
        ...names.map((name) => fields[name] ?? ''),
      ]);
      return reply
        .type('text/csv; charset=utf-8')
        .send(toCsv([['id', 'title', 'status', ...names], ...rows]));
    },
  );

  app.post(
    '/cards/:id/attachments',
    {
      schema: { summary: 'Attach a file to a card.', params },
      config: {
        mcp: {
          name: 'attach_file',
          scopes: ['cards:write'],
          upload: 'file',
          annotations: { destructiveHint: false },
        },
      },
    },
    async (request, reply) => {
      const part = await request.file();
      if (!part?.filename) return reply.code(400).send({ error: 'Send a file.' });
      const file = { name: part.filename, type: part.mimetype, content: await part.toBuffer() };
      const added = await addAttachment(request.tenant, request.params.id, file);
      return added ? reply.code(201).send(added) : reply.code(404).send(NO_CARD);
    },
  );

  app.get(
    '/cards/:id/attachments',
    {
      schema: { summary: "List a card's attachments.", params },
      config: { mcp: { name: 'list_attachments', scopes: ['cards:read'] } },
    },
    async ({ tenant, params }) => ({ attachments: await listAttachments(tenant, params.id) }),
  );

  app.get(
    '/attachments/:id',
    {
      schema: { summary: 'Download an attachment, by its id from list_attachments.', params },
      config: { mcp: { name: 'download_attachment', scopes: ['cards:read'], download: true } },
    },
    async ({ tenant, params }, reply) => {
      const file = await readAttachment(tenant, params.id);
      if (!file) return reply.code(404).send({ error: 'There is no such attachment.' });
      return reply
        .type(file.type)
        .header('content-disposition', contentDisposition(file.name))
        .header('x-content-type-options', 'nosniff')
        .send(file.content);
    },
  );
};
