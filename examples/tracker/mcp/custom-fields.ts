import { defineTool, type Definition } from 'mcp-mount';
import { createCard, newCardSchema } from '../app/cards.js';

/** Makes the tools whose schemas depend on a tenant's custom fields. */
export async function loadCardTools(tenant: string): Promise<Definition<'tool'>[]> {
  const options = {
    title: 'Create a card',
    description: 'Create a card in the "todo" column.',
    input: await newCardSchema(tenant),
    scopes: ['cards:write'],
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  };
  return [
    defineTool(
      'create_card',
      options,
      async (card) => `Created card ${(await createCard(tenant, card)).id}.`,
    ),
  ];
}
