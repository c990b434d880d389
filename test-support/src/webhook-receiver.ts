import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { generateWebhookSecret, verifyWebhookRequest } from '@modelcontextprotocol/client/ext/events';
import { whenFinished } from './cleanup.js';
import { Inbox } from './inbox.js';

/** The capabilities of a client that speaks the specification's dialect. */
export const WITH_EVENTS = { extensions: { 'io.modelcontextprotocol/events': {} } };

/** Serves a fetch handler on loopback until the test ends, and gives its origin. */
export async function serveFetch(handler) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const body = await buffer(incoming);
    const response = await handler(new Request(origin + incoming.url, { method, headers, body }));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  whenFinished(() => server.close().closeAllConnections());
  return origin;
}

/**
 * A receiver that checks each request with the official verifier, against its `secret`. `inbox` gets all but
 * challenges, with their `path`. Set `answer` to give a message another status, or `answerChallenge` for a response.
 */
export async function startReceiver() {
  const receiver = {
    secret: generateWebhookSecret(),
    inbox: new Inbox(),
    challenges: 0,
    answer: async () => 200,
  };
  const secrets = { forSubscription: () => [receiver.secret], pending: () => [] };
  receiver.origin = await serveFetch(async (request) => {
    const verified = await verifyWebhookRequest(request, secrets);
    if (verified.kind === 'verification') {
      receiver.challenges++;
      return receiver.answerChallenge?.() ?? verified.response;
    }
    const message = { ...verified, path: new URL(request.url).pathname, headers: request.headers };
    receiver.inbox.push(message);
    return verified.response ?? new Response(null, { status: await receiver.answer(message) });
  });
  receiver.delivery = (path = '/hook') => ({
    mode: 'webhook',
    url: receiver.origin + path,
    secret: receiver.secret,
  });
  receiver.take = (eventId) => receiver.inbox.take(({ event }) => event?.eventId === eventId);
  receiver.ids = () => receiver.inbox.messages.map(({ event, kind }) => event?.eventId ?? kind);
  return receiver;
}
