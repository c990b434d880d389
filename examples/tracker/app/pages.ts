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

const LOGIN_FORM = html`<form method="post">
  <label>Email <input name="email" type="email" autocomplete="username" required autofocus /></label>
  <label>Password <input name="password" type="password" autocomplete="current-password" required /></label>
  <button>Log in</button>
</form>`;

/** The pages of the plain app: its log-in, and a list of the user's cards. */
export const pages: FastifyPluginAsyncZod = async (app) => {
  app.get('/', async ({ session: { user } }, reply) => {
    if (!user) return reply.redirect(loginUrl('/'));
    const cards = await listCards(user.tenant);
    const items = cards.map(({ id, title, status }) => html`#${id} ${title} (${status})`);
    const body = html`${list(items, 'There are no cards.')}
      <p><a href="/connected-apps">Connected apps</a></p>
      <form method="post" action="/logout"><button>Log out ${user.email}</button></form>`;
    return sendPage(reply, `Cards of ${user.tenant}`, body);
  });

  app.get('/login', (_request, reply) => sendPage(reply, 'Log in', LOGIN_FORM));

  const schema = {
    querystring: z.object({ next: LocalPath.catch('/') }),
    body: z.object({ email: z.string(), password: z.string() }),
  };
  app.post('/login', { schema }, async (request, reply) => {
    const user = await checkPassword(request.body.email, request.body.password);
    if (!user) {
      const body = html`<p role="alert">The email or the password is wrong.</p>
        ${LOGIN_FORM}`;
      return sendPage(reply.code(401), 'Log in', body);
    }
    await request.session.regenerate();
    request.session.user = user;
    return reply.redirect(request.query.next, 303);
  });

  app.post('/logout', async (request, reply) => {
    await request.session.destroy();
    return reply.redirect('/login', 303);
  });
};
