import { hash } from 'node:crypto';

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

const STYLE = `
:root { color-scheme: light dark; --page: #f3f4f6; --card: #fff; --text: #16181d; --quiet: #555c68;
  --line: #d9dce1; --edge: #7d8491; --accent: #1f56c9; --on-accent: #fff; --note: #fdf4dc; }
@media (prefers-color-scheme: dark) {
  :root { --page: #101216; --card: #1b1e24; --text: #eceef2; --quiet: #a6adb9;
    --line: #333842; --accent: #8db3ff; --on-accent: #0c1526; --note: #352c12; }
}
* { box-sizing: border-box; }
body { margin: 0; min-height: 100vh; display: grid; place-items: center; padding: 1rem;
  background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif; }
main { width: 100%; max-width: 27rem; padding: clamp(1.25rem, 6vw, 2rem); background: var(--card);
  border: 1px solid var(--line); border-radius: 0.75rem; overflow-wrap: anywhere; }
h1 { margin: 0 0 0.5rem; font-size: 1.375rem; line-height: 1.3; overflow: hidden; }
h2 { margin: 1.5rem 0 0.5rem; font-size: 1rem; }
p { margin: 0 0 0.75rem; }
ul { margin: 0 0 1.25rem; padding: 0; list-style: none; border: 1px solid var(--line); border-radius: 0.5rem; }
li { padding: 0.625rem 0.875rem; }
li + li { border-top: 1px solid var(--line); }
a { color: var(--accent); }
strong { color: var(--text); }
.quiet { color: var(--quiet); }
.note { padding: 0.75rem 0.875rem; background: var(--note); border-radius: 0.5rem; font-size: 0.9375rem; }
form { display: flex; gap: 0.75rem; margin-top: 1.5rem; }
button { flex: 1; min-height: 2.875rem; font: inherit; font-weight: 600; cursor: pointer;
  color: inherit; background: none; border: 1px solid var(--edge); border-radius: 0.5rem; }
button.main { color: var(--on-accent); background: var(--accent); border-color: var(--accent); }
:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px; }
`;

/** Without `form-action`, which browsers also apply to the redirect that takes the user back to the client. */
const ANY_PAGE_POLICY = "frame-ancestors 'none'; base-uri 'none'; object-src 'none'";
const OWN_PAGE_POLICY = `default-src 'none'; style-src 'sha256-${hash('sha256', STYLE, 'base64')}'; img-src data:; ${ANY_PAGE_POLICY}`;

export function escapeHtml(text: string): string {
  const entities: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": '#39' };
  return text.replace(/[&<>"']/g, (character) => `&${entities[character]};`);
}

/** A page that cannot be framed or cached. The default policy leaves an app's page its styles and images. */
export function htmlResponse(html: string, status = 200, policy: string = ANY_PAGE_POLICY): Response {
  const headers = {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': policy,
    'x-frame-options': 'DENY',
    'x-content-type-options': 'nosniff',
    // Under `no-referrer`, a browser hides the form's own origin as well.
    'referrer-policy': 'same-origin',
    'cache-control': 'no-store',
  };
  return new Response(html, { status, headers });
}

export function redirect(location: string): Response {
  const ascii = location.replace(/[^\x21-\x7e]+/g, encodeURIComponent);
  return new Response(null, { status: 303, headers: { location: ascii, 'cache-control': 'no-store' } });
}

function page(status: number, title: string, content: string): Response {
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:,">
<style>${STYLE}</style>
</head>
<body>
<main>
${content}
</main>
</body>
</html>
`;
  return htmlResponse(html, status, OWN_PAGE_POLICY);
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
