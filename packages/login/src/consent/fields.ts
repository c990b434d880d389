import { escapeHtml, nameOf } from '#core/html';
import { displayName, hasDocument } from '../clients/clients.js';
import { destinationOf } from '../clients/redirect-uris.js';
import { consentPath } from '../paths.js';
import type { SignIn } from '../sealed.js';
import type { Login } from '../state.js';
import type { User } from '../user.js';
import type { ConsentPageFields } from './pages.js';
import type { AuthorizationRequest } from './request.js';

const NOTICES = {
  session: 'You were logged out before you answered, so nothing was allowed. Please answer again.',
  user: 'Another account has logged in since this page was shown, so nothing was allowed. Please answer again.',
  scopes:
    'Your permissions have changed since this page was shown, so nothing was allowed. Please answer again.',
};

interface Question {
  readonly request: AuthorizationRequest;
  readonly user: User;
  readonly scopes: readonly string[];
  /** The form's CSRF token. */
  readonly token: string;
  readonly changed: SignIn['changed'];
  readonly switchUserUrl: string | undefined;
}

/** What a consent page shows of a question, escaped. */
export function consentFields(login: Login, question: Question): ConsentPageFields {
  const { request, user, scopes, token, changed, switchUserUrl } = question;
  const { client, redirectUri, signIn } = request;
  const { host, isLocal } = destinationOf(redirectUri);
  return {
    client: {
      id: escapeHtml(client.id),
      name: escapeHtml(displayName(client)),
      documentHost: hasDocument(login, client.id) ? escapeHtml(new URL(client.id).host) : undefined,
      redirectHost: escapeHtml(host),
      isLocal,
    },
    user: {
      subject: escapeHtml(user.subject),
      tenant: user.tenant && escapeHtml(user.tenant),
      name: escapeHtml(nameOf(user)),
    },
    scopes: scopes.map((name) => ({
      name: escapeHtml(name),
      description: escapeHtml(login.settings.scopes.describe(name)),
    })),
    notice: changed && NOTICES[changed],
    switchUserUrl: switchUserUrl && escapeHtml(switchUserUrl),
    form: `<form method="post" action="${escapeHtml(consentPath(signIn.resource))}">
<input type="hidden" name="consent" value="${token}">
<button type="submit" name="decision" value="deny">Deny</button>
<button type="submit" name="decision" value="allow" class="main">Allow</button>
</form>`,
  };
}
