import type { Server, ServerResponse } from 'node:http';
import { createInterface } from 'node:readline';
import { FloorAnswers, type Message } from './floor-answers.js';
import { FloorStreams, streamProgress } from './floor-streams.js';
import { expressJson, listenOnExpress, listenOnFastify, listenOnHono, listenOnNode } from './hosts.js';
import type { Running, Setup } from './types.js';
import { TENANT_HEADER } from './workload.js';

/** The floor: what a bare route must do to give the same replies. It checks nothing of the protocol. */
export async function start(setup: Setup): Promise<Running> {
  const answers = new FloorAnswers(setup);
  const streams = new FloorStreams();
  const isStream = ({ method, params }: Message): boolean =>
    method === 'subscriptions/listen' || params.name === 'scan';
  const stream = (message: Message, response: ServerResponse): void =>
    message.params.name === 'scan'
      ? void streamProgress(message, response)
      : streams.listen(message, response);

  let http: Server | undefined;
  if (setup.host === 'fastify') {
    const onRequest = setup.issuer ? [(await import('./floor-bearer.js')).bearerHook(setup.issuer)] : [];
    http = await listenOnFastify((app) =>
      app.post<{ Body: Message }>('/mcp', { onRequest }, (request, reply) => {
        const { body } = request;
        if (isStream(body)) return stream(body, reply.hijack().raw);
        const answer = answers.to(
          body,
          setup.hasTenants ? (request.headers[TENANT_HEADER] as string) : undefined,
        );
        if (typeof answer === 'string') reply.type('application/json; charset=utf-8');
        reply.send(answer);
      }),
    );
  } else if (setup.host === 'express') {
    http = await listenOnExpress(async (app) =>
      app.post('/mcp', await expressJson(), (req, res) => void res.json(answers.to(req.body as Message))),
    );
  } else if (setup.host === 'node') {
    http = await listenOnNode((request, response) => {
      const chunks: Buffer[] = [];
      request.on('data', (chunk: Buffer) => chunks.push(chunk));
      request.on('end', () => {
        const json = JSON.stringify(answers.to(JSON.parse(Buffer.concat(chunks).toString()) as Message));
        response.writeHead(200, {
          'content-type': 'application/json',
          'content-length': Buffer.byteLength(json),
        });
        response.end(json);
      });
    });
  } else if (setup.host === 'fetch') {
    http = await listenOnHono((app) =>
      app.post('/mcp', async (c) => c.json(answers.to(await c.req.json<Message>()))),
    );
  } else {
    createInterface({ input: process.stdin }).on('line', (line) => {
      process.stdout.write(`${JSON.stringify(answers.to(JSON.parse(line) as Message))}\n`);
    });
  }
  return {
    http,
    notifyToolsChanged: () => streams.notifyToolsChanged(),
    notifyResourceUpdated: (uri) => streams.notifyResourceUpdated(uri),
  };
}
