import { request } from 'node:http';
import { Inbox } from './inbox.js';

export const JSON_HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

/**
 * Sends one HTTP request, with full control of its headers: an undefined value leaves one out.
 * `inbox` gets the JSON-RPC messages of the response, whether it is JSON or an event stream.
 */
export function sendHttp(url, { method = 'POST', headers = {}, body, agent = false } = {}) {
  const inbox = new Inbox();
  const given = Object.entries({ ...JSON_HEADERS, ...headers }).filter(([, value]) => value !== undefined);
  const outgoing = request(url, { method, headers: Object.fromEntries(given), agent });
  const exchange = { inbox, text: '', hangUp: () => outgoing.destroy() };

  exchange.response = new Promise((resolve, reject) => {
    outgoing.on('error', (error) => {
      inbox.close();
      reject(error);
    });
    outgoing.on('response', (response) => {
      const type = response.headers['content-type'] ?? '';
      let pending = '';
      response.setEncoding('utf8').on('data', (chunk) => {
        exchange.text += chunk;
        if (!type.startsWith('text/event-stream')) return;
        const lines = (pending + chunk).split('\n');
        pending = lines.pop();
        for (const line of lines) if (line.startsWith('data: ')) inbox.push(JSON.parse(line.slice(6)));
      });
      response.on('close', () => {
        if (type.startsWith('application/json') && response.complete && exchange.text)
          inbox.push(JSON.parse(exchange.text));
        inbox.close();
      });
      resolve(response);
    });
  });
  // A test that hangs up never looks at the response.
  exchange.response.catch(() => {});

  outgoing.end(typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  return exchange;
}

/** The same, for a response that ends by itself. `body` is its last JSON-RPC message. */
export async function fetchHttp(url, options) {
  const exchange = sendHttp(url, options);
  const { statusCode: status, headers } = await exchange.response;
  await exchange.inbox.closed();
  const { messages } = exchange.inbox;
  return { status, headers, text: exchange.text, messages, body: messages.at(-1) };
}
