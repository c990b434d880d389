import { textOf } from '@mcp-mount/test-support/messages';

export const accept = (word) => ({ action: 'accept', content: { word } });

/** Answers "A" with "a". */
export const echo = ({ message }) => accept(message.toLowerCase().slice(0, 10));

/** The four ways to reach a handler that may ask. */
export const WAYS = {
  'a tool': async (client, name, args) => textOf(await client.callTool({ name, arguments: args })),
  'a prompt': async (client, name) => (await client.getPrompt({ name })).messages[0].content.text,
  'a resource': async (client, name) =>
    (await client.readResource({ uri: `ask://${name}` })).contents[0].text,
  'ctx.readResource': (client, name) => WAYS['a tool'](client, 'read', { uri: `ask://${name}` }),
};

/**
 * Calls a handler with the official client, whose user gives `answer(params, index)` to each question.
 * Gives the `text` or the `error`, the `questions`, the messages `asked`, and the server's `trace`.
 */
export async function converse(client, name, { answer = echo, way = 'a tool', args } = {}) {
  const questions = [];
  client.setRequestHandler('elicitation/create', ({ params }) => answer(params, questions.push(params) - 1));
  const outcome = await WAYS[way](client, name, args).then(
    (text) => ({ text }),
    (error) => ({ error }),
  );
  const trace = JSON.parse(await WAYS['a tool'](client, 'trace'));
  return { ...outcome, questions, asked: questions.map(({ message }) => message), trace };
}

/** The parameters that continue a 2026-07-28 request, with an answer to each question of its last result. */
export function answering({ inputRequests, requestState }, answer = echo) {
  const entries = Object.entries(inputRequests).map(([key, { params }]) => [key, answer(params)]);
  return { requestState, inputResponses: Object.fromEntries(entries) };
}
