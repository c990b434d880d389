import { escapeHtml, page } from '#core/html';

/** What a consent page shows. All text in it is already escaped for HTML. */
export interface ConsentPageFields {
  readonly client: {
    readonly id: string;
    /** What the client calls itself, which nobody has checked. */
    readonly name: string;
    /** The host of its metadata document, if it has one. That host is where its name comes from. */
    readonly documentHost?: string | undefined;
    /** Where the browser goes next: a host, or an app's own scheme, such as `cursor://`. Always show it. */
    readonly redirectHost: string;
    /** Whether that is a program on the user's own device, which can claim any client's name. */
    readonly isLocal: boolean;
  };
  readonly user: {
    readonly subject: string;
    readonly tenant?: string | undefined;
    /** The claim `name`, `email` or `username`, or else the subject. */
    readonly name: string;
  };
  /** What "Allow" grants, each with the app's words for it. */
  readonly scopes: readonly { readonly name: string; readonly description: string }[];
  /** Says why the page is shown again, if the session changed before the user answered. */
  readonly notice?: string | undefined;
  /** What the option `switchUserUrl` gave, for a link. */
  readonly switchUserUrl?: string | undefined;
  /** The markup of the form, with its two buttons. */
  readonly form: string;
}

export function redirect(location: string): Response {
  const ascii = location.replace(/[^\x21-\x7e]+/g, encodeURIComponent);
  return new Response(null, { status: 303, headers: { location: ascii, 'cache-control': 'no-store' } });
}

export function consentPage(appName: string, fields: ConsentPageFields): Response {
  const { client, user, scopes, notice, switchUserUrl, form } = fields;
  const app = escapeHtml(appName);
  const subject = user.name === user.subject ? '' : ` (<bdi>${user.subject}</bdi>)`;
  const tenant = user.tenant === undefined ? '' : ` in <strong><bdi>${user.tenant}</bdi></strong>`;
  const abilities = scopes.length > 0 ? scopes.map(({ description }) => description) : [`Use ${app} as you`];
  const warning = client.isLocal
    ? 'That is a program on this device, and any program can use this name.'
    : 'An app can give itself any name, so check that address.';
  return page(
    200,
    `Connect an app to ${app}`,
    `${notice ? `<p class="note" role="alert">${notice}</p>` : ''}
<h1><bdi>${client.name}</bdi> wants to use your ${app} account</h1>
<p class="quiet">Signed in as <strong><bdi>${user.name}</bdi></strong>${subject}${tenant}</p>
${switchUserUrl ? `<p><a href="${switchUserUrl}">Use another account</a></p>` : ''}
<h2 id="abilities">It will be able to</h2>
<ul aria-labelledby="abilities">
${abilities.map((ability) => `<li>${ability}</li>`).join('\n')}
</ul>
${client.documentHost ? `<p>Its name comes from <strong>${client.documentHost}</strong>.</p>` : ''}
<p>You will return to <strong>${client.redirectHost}</strong>.</p>
<p class="note">${warning} Go on only if you have just asked it to connect.</p>
${form}`,
  );
}

interface Problem {
  readonly status: number;
  readonly text: string;
  readonly advice?: string;
  /** The words of the page's link, where it is given one. */
  readonly action?: string;
}

const ADD_AGAIN = 'Remove this server from the app, and add it again.';

const PROBLEMS = {
  invalid_request: { status: 400, text: 'The app sent a request that is not valid.', advice: ADD_AGAIN },
  invalid_client: {
    status: 400,
    text: 'This server does not know the app that sent you here.',
    advice: ADD_AGAIN,
  },
  invalid_redirect_uri: {
    status: 400,
    text: 'The app wants you sent back to an address that it has not registered.',
    advice: ADD_AGAIN,
  },
  expired: { status: 400, text: 'This request to connect has expired, or was not made here.' },
  answered: {
    status: 400,
    text: 'This request to connect has already been answered.',
    advice: 'Go back to the app. If it is not connected, connect again.',
  },
  usedTicket: {
    status: 400,
    text: 'This link works only once, and only for a minute.',
    action: 'Log in again',
  },
  otherBrowser: { status: 403, text: 'This sign-in began in another browser, or this one blocks cookies.' },
  otherSite: { status: 403, text: 'The form was sent from another site.' },
  otherTenant: {
    status: 403,
    text: 'Your account is not part of this workspace.',
    advice: 'Sign in with another account, and connect the app again.',
    action: 'Use another account',
  },
  unavailable: {
    status: 503,
    text: 'Something went wrong on our side.',
    advice: 'Wait a moment, and reload this page.',
  },
} satisfies Record<string, Problem>;

export function errorPage(
  problem: keyof typeof PROBLEMS,
  { detail, link }: { detail?: string; link?: string | undefined } = {},
): Response {
  const {
    status,
    text,
    advice = 'Go back to the app, and connect again.',
    action,
  }: Problem = PROBLEMS[problem];
  return page(
    status,
    'Could not connect the app',
    `<h1>Could not connect the app</h1>
<p>${text}</p>
<p>${link ? `<a href="${escapeHtml(link)}">${action}</a>` : advice}</p>
${detail ? `<p class="quiet">${escapeHtml(detail)}</p>` : ''}`,
  );
}
