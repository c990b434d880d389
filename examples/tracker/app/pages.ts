import type { FastifyReply } from 'fastify';
import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { listCards } from './cards.js';
import { html, list, sendPage } from './html.js';
import { checkPassword } from './users.js';

export function loginUrl(returnTo: string): string {
  return `/login?next=${encodeURIComponent(returnTo)}`;
}

/** Only a path of this app, so that a link to the log-in page cannot lead on to another site. */
const LocalPath = z.string().regex(/^\/(?![/\\])[!-~]*$/);

/** After a failed attempt, the page says so and keeps the email. */
function sendLoginPage(reply: FastifyReply, failedEmail?: string): FastifyReply {
  const alert = html`<p class="note" role="alert">The email or the password is wrong.</p>`;
  const body = html`${failedEmail === undefined ? '' : alert}
    <form method="post">
      <label
        >Email
        <input
          name="email"
          type="email"
          value="${failedEmail ?? ''}"
          autocomplete="username"
          required
          autofocus
      /></label>
      <label
        >Password <input name="password" type="password" autocomplete="current-password" required
      /></label>
      <div class="actions"><button class="main">Log in</button></div>
    </form>`;
  return sendPage(reply, 'Log in to Tracker', body);
}

/** The app's log-in, and a home page with the user's cards and the way to connect a client. */
export const pages: FastifyPluginAsyncZod<{ mcpUrl: string }> = async (app, { mcpUrl }) => {
  app.get('/', async ({ session: { user } }, reply) => {
    if (!user) return reply.redirect(loginUrl('/'));
    const cards = (await listCards(user.tenant)).map(
      ({ id, title, status }) => html`<span>#${id} ${title}</span> <span class="quiet">${status}</span>`,
    );
    const body = html`<p class="quiet">Logged in as ${user.email} in ${user.tenant}</p>
      <h2>Connect an AI assistant</h2>
      <p>Add this URL as a remote MCP server, in a client that runs on this machine:</p>
      <p class="copy"><code>${mcpUrl}</code></p>
      <p>If the client can only start a command, give it this one:</p>
      <p class="copy"><code>npx mcp-remote ${mcpUrl}</code></p>
      <p>It opens your browser, where you press “Allow”. Then ask it to show your board.</p>
      <h2>Cards</h2>
      ${list(cards, 'There are no cards.')}
      <p><a href="/api/cards.csv" download>Export as CSV</a></p>
      <form class="actions" method="post" action="/logout">
        <a class="button" href="/connected-apps">Connected apps</a>
        <button>Log out</button>
      </form>`;
    return sendPage(reply, 'Tracker', body);
  });

  app.get('/login', (_request, reply) => sendLoginPage(reply));

  const schema = {
    querystring: z.object({ next: LocalPath.catch('/') }),
    body: z.object({ email: z.string(), password: z.string() }),
  };
  app.post('/login', { schema }, async (request, reply) => {
    const user = await checkPassword(request.body.email, request.body.password);
    if (!user) return sendLoginPage(reply.code(401), request.body.email);
    await request.session.regenerate();
    request.session.user = user;
    return reply.redirect(request.query.next, 303);
  });

  app.post('/logout', async (request, reply) => {
    await request.session.destroy();
    // A browser keeps even a `no-store` page in memory for its Back button, until a cookie changes.
    return reply.clearCookie('sessionId').redirect('/login', 303);
  });
};
