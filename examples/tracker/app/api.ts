import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import { mcpCaller } from 'mcp-mount/routes';
import { z } from 'zod';
import { boardView } from '../mcp/board-view.js';
import { cardMoved } from '../mcp/card-moved.js';
import { mcp } from '../mcp/server.js';
import { createCard, deleteCard, listCards, moveCard, newCardSchema, Status } from './cards.js';
import { addField, Field, listFields } from './fields.js';
import { filesApi } from './files-api.js';
import { NO_CARD, params } from './params.js';

declare module 'fastify' {
  interface FastifyRequest {
    tenant: string;
  }
}

/** The REST API. A route with `config.mcp` is also a tool. */
export const api: FastifyPluginAsyncZod = async (app) => {
  app.decorateRequest('tenant', '');
  app.addHook('onRequest', async (request, reply) => {
    const user = mcpCaller(request) ?? request.session.user;
    if (!user?.tenant) return reply.code(401).send({ error: 'Log in first.' });
    request.tenant = user.tenant;
  });

  await app.register(filesApi);

  app.get(
    '/cards',
    {
      schema: {
        summary: 'List the cards, with the ids that other tools take.',
        querystring: z.object({ status: Status.optional() }),
      },
      config: { mcp: { name: 'list_cards', scopes: ['cards:read'] } },
    },
    async ({ tenant, query }) => ({ cards: await listCards(tenant, query.status) }),
  );

  app.get(
    '/board',
    {
      schema: { summary: 'Show the user the board, on which they can move cards.' },
      config: { mcp: { name: 'show_board', scopes: ['cards:read'], view: boardView } },
    },
    async ({ tenant }) => ({ tenant, cards: await listCards(tenant) }),
  );

  // This body differs from tenant to tenant, so its tool comes from a source: see mcp/custom-fields.ts.
  app.post('/cards', async ({ tenant, body }, reply) => {
    const { data, error } = (await newCardSchema(tenant)).safeParse(body);
    if (error) return reply.code(400).send({ error: z.prettifyError(error) });
    return reply.code(201).send(await createCard(tenant, data));
  });

  app.patch(
    '/cards/:id',
    {
      schema: { summary: 'Move a card to another column.', params, body: z.object({ status: Status }) },
      config: {
        mcp: { name: 'move_card', scopes: ['cards:write'], annotations: { destructiveHint: false } },
      },
    },
    async ({ tenant, params, body }, reply) => {
      const card = await moveCard(tenant, params.id, body.status);
      if (!card) return reply.code(404).send(NO_CARD);
      await cardMoved.emit(card, { tenant });
      return card;
    },
  );

  app.delete(
    '/cards/:id',
    {
      schema: { summary: 'Delete a card for good.', params },
      config: {
        mcp: {
          name: 'delete_card',
          scopes: ['cards:write'],
          confirm: ({ id }) => `Delete card ${String(id)} for good?`,
        },
      },
    },
    async ({ tenant, params }, reply) =>
      (await deleteCard(tenant, params.id)) ?? reply.code(404).send(NO_CARD),
  );

  app.get('/fields', async ({ tenant }) => ({ fields: await listFields(tenant) }));

  app.post(
    '/fields',
    {
      schema: { summary: 'Add a custom field, which new cards can then have.', body: Field },
      config: {
        mcp: { name: 'add_field', scopes: ['cards:write'], annotations: { destructiveHint: false } },
      },
    },
    async ({ tenant, body }, reply) => {
      if (!(await addField(tenant, body))) return reply.code(409).send({ error: 'That field exists.' });
      await mcp.reloadSource('custom-fields', tenant);
      return reply.code(201).send(body);
    },
  );
};
