// Signs in to the running tracker with the official client, subscribes by webhook, and prints each card that moves.
import {
  auth,
  Client,
  StreamableHTTPClientTransport,
  type OAuthClientProvider,
} from '@modelcontextprotocol/client';
import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import Fastify from 'fastify';

const serverUrl = new URL(`http://127.0.0.1:${process.env.PORT || 3000}/mcp`);
const port = Number(process.env.RECEIVER_PORT || 4000);
const origin = `http://127.0.0.1:${port}`;

// A real client stores these.
const kept: Record<string, never> = {};
const keep = (name: string) => (value: unknown) => void (kept[name] = value as never);
const authProvider: OAuthClientProvider = {
  redirectUrl: `${origin}/callback`,
  clientMetadata: {
    client_name: 'Receiver',
    redirect_uris: [`${origin}/callback`],
    token_endpoint_auth_method: 'none',
  },
  clientInformation: () => kept.client,
  saveClientInformation: keep('client'),
  tokens: () => kept.tokens,
  saveTokens: keep('tokens'),
  codeVerifier: () => kept.verifier!,
  saveCodeVerifier: keep('verifier'),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: keep('discovery'),
  redirectToAuthorization: (url) => console.log(`Sign in at ${url}`),
};
const transport = new StreamableHTTPClientTransport(serverUrl, { authProvider });
const events = new EventsClientExtension({ webhook: { url: `${origin}/webhook` } });
const verifyAndHandle = events.createWebhookHandler();

const app = Fastify();
// The signature is over the body as it was sent.
app.addContentTypeParser('application/json', { parseAs: 'string' }, (_request, body, done) =>
  done(null, body),
);
app.post<{ Body: string }>('/webhook', ({ url, method, headers, body }) =>
  verifyAndHandle(new Request(origin + url, { method, headers: headers as Record<string, string>, body })),
);
const signedIn = new Promise<void>((resolve) => {
  app.get('/callback', async ({ url }) => {
    await transport.finishAuth(new URL(url, origin).searchParams);
    resolve();
    return 'The receiver is signed in. Move a card in the tracker.';
  });
});
await app.listen({ host: '127.0.0.1', port });

await auth(authProvider, { serverUrl, scope: 'cards:read' });
await signedIn;
const client = new Client(
  { name: 'Receiver', version: '1.0.0' },
  { versionNegotiation: { mode: 'auto' }, extensions: [events] },
);
await client.connect(transport);

try {
  const moves = await events.subscribe({ name: 'card.moved', delivery: 'webhook' });
  console.log('Waiting for cards to move.');
  for await (const { data } of moves) console.log(`card.moved ${JSON.stringify(data)}`);
} catch (error) {
  console.log(`The subscription has ended. ${(error as Error).message}`);
}
await Promise.all([client.close(), app.close()]);
