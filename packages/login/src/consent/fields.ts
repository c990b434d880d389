import { escapeHtml, nameOf } from '#core/html';
import { displayName } from '../clients/clients.js';
import { isDocumentUrl } from '../clients/documents.js';
import { destinationOf } from '../clients/redirect-uris.js';
import type { Settings } from '../options.js';
import { consentPath } from '../paths.js';
import type { SignIn } from '../sealed.js';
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
export function consentFields(settings: Settings, question: Question): ConsentPageFields {
  const { request, user, scopes, token, changed, switchUserUrl } = question;
  const { client, redirectUri, signIn } = request;
  const { host, isLocal } = destinationOf(redirectUri);
  const hasDocument = isDocumentUrl(client.id) && !settings.clients.has(client.id);
  return {
    client: {
      id: escapeHtml(client.id),
      name: escapeHtml(displayName(client)),
      documentHost: hasDocument ? escapeHtml(new URL(client.id).host) : undefined,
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
      description: escapeHtml(settings.scopes.describe(name)),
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
