import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import type { ConnectedApp } from 'mcp-mount/login';
import { z } from 'zod';
import { recentAudit } from '../app/audit.js';
import { html, list, sendPage, type Html } from '../app/html.js';
import { loginUrl } from '../app/pages.js';
import type { User } from '../app/users.js';
import { login, scopes } from './login.js';

const PATH = '/connected-apps';
const DISCONNECT = `${PATH}/disconnect`;
const Choice = z.object({ clientId: z.string().min(1) });
const DATE = new Intl.DateTimeFormat('en', { dateStyle: 'medium', timeStyle: 'short', timeZone: 'UTC' });

const appsOf = (user: User): Promise<ConnectedApp[]> =>
  login.grants({ subject: user.email, tenant: user.tenant });

function summaryOf(connected: ConnectedApp): Html {
  return html`<div>
    <strong><bdi>${connected.clientName}</bdi></strong>
    <p class="quiet">Connected on ${DATE.format(connected.createdAt)} UTC</p>
    ${connected.scopes.map((name) => html`<p class="scope">${scopes[name] ?? name}</p>`)}
  </div>`;
}

/** The pages on which a user sees the clients that they have allowed, and disconnects them. */
export const connectedApps: FastifyPluginAsyncZod = async (app) => {
  app.get(PATH, async ({ session: { user } }, reply) => {
    if (!user) return reply.redirect(loginUrl(PATH));
    const apps = (await appsOf(user)).map((connected) => {
      const url = `${DISCONNECT}?clientId=${encodeURIComponent(connected.clientId)}`;
      return html`${summaryOf(connected)}
        <a class="button" href="${url}" aria-label="Disconnect ${connected.clientName}">Disconnect</a>`;
    });
    const entries = (await recentAudit(user.tenant)).map(
      ({ subject, action, outcome }) =>
        html`<span>${subject} <code>${action}</code></span> <span class="quiet">${outcome}</span>`,
    );
    const body = html`${list(apps, 'No app is connected.')}
      <h2>Audit log</h2>
      ${list(entries, 'No app has called a tool.')}
      <div class="actions"><a class="button" href="/">Back to Tracker</a></div>`;
    return sendPage(reply, 'Connected apps', body);
  });

  app.get(DISCONNECT, { schema: { querystring: Choice } }, async ({ session: { user }, query }, reply) => {
    const connected = user && (await appsOf(user)).find(({ clientId }) => clientId === query.clientId);
    if (!connected) return reply.redirect(PATH);
    const body = html`<ul>
        <li>${summaryOf(connected)}</li>
      </ul>
      <p>It loses its access at once, on all your devices. To come back, it has to ask you again.</p>
      <form class="actions" method="post" action="${PATH}">
        <a class="button" href="${PATH}">Cancel</a>
        <button class="main" name="clientId" value="${connected.clientId}">Disconnect</button>
      </form>`;
    return sendPage(reply, 'Disconnect this app?', body);
  });

  app.post(PATH, { schema: { body: Choice } }, async ({ session: { user }, body }, reply) => {
    if (user) await login.revoke({ subject: user.email, tenant: user.tenant, clientId: body.clientId });
    return reply.redirect(PATH, 303);
  });
};
