import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { recentAudit } from '../app/audit.js';
import { html, list, sendPage } from '../app/html.js';
import { loginUrl } from '../app/pages.js';
import { login } from './login.js';

const PATH = '/connected-apps';

/** The page on which a user sees the clients that they have allowed, and disconnects them. */
export const connectedApps: FastifyPluginAsyncZod = async (app) => {
  app.get(PATH, async ({ session: { user } }, reply) => {
    if (!user) return reply.redirect(loginUrl(PATH));
    const grants = await login.grants({ subject: user.email, tenant: user.tenant });
    const apps = grants.map(
      ({ clientId, clientName, scopes }) =>
        html`<strong>${clientName}</strong> (${scopes.join(', ')})
          <button name="clientId" value="${clientId}" aria-label="Disconnect ${clientName}">
            Disconnect
          </button>`,
    );
    const entries = (await recentAudit(user.tenant)).map(
      ({ subject, action, outcome }) => html`${subject} <code>${action}</code>: ${outcome}`,
    );
    const body = html`<form method="post">${list(apps, 'No app is connected.')}</form>
      <h2>Audit log</h2>
      ${list(entries, 'No app has called a tool.')}
      <p><a href="/">Cards</a></p>`;
    return sendPage(reply, 'Connected apps', body);
  });

  const schema = { body: z.object({ clientId: z.string().min(1) }) };
  app.post(PATH, { schema }, async ({ session: { user }, body }, reply) => {
    if (user) await login.revoke({ subject: user.email, tenant: user.tenant, clientId: body.clientId });
    return reply.redirect(PATH, 303);
  });
};
